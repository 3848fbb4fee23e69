package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Action is what a run does about one object.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Adopt     Action = "adopt"
	Replace   Action = "replace"
	Unchanged Action = "unchanged"
	Remove    Action = "delete"
	Release   Action = "release" // it stays, without our metadata
	Keep      Action = "keep"    // it left the source, and is not touched
	Run       Action = "run"     // it is a hook
	Ignore    Action = "ignore"  // the source says not to manage it
)

// Writes reports whether the action changes the cluster.
func (a Action) Writes() bool { return a != Unchanged && a != Keep && a != Ignore }

// Outcome says whether an Action was carried out.
type Outcome string

// The outcomes.
const (
	Planned Outcome = "planned"
	Done    Outcome = "done"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped" // the run ended first, or a dependency failed
)

// Change is one object's line in a report. Its texts are masked.
type Change struct {
	ID         object.ID
	APIVersion string
	Plural     string
	Source     string
	Action     Action
	Hook       string // the event, for a hook
	Outcome    Outcome
	Note       string // why, where the action alone does not say
	Unchecked  string // why the server could not validate it beforehand
	Diff       string
	Health     health.Health // only after a wait
	Err        error         // if it has failed
	Denied     bool          // it failed for lack of a right
	Lingering  bool          // the server has accepted its delete, and it is not gone yet
	Shared     bool          // it belongs to no one set
	InUse      bool          // it is kept only until the set's Pods no longer use it
}

// Report lists the objects in the order in which they are applied, and then
// those that left the source.
type Report struct {
	Changes  []Change
	Warnings []string

	// Approval identifies the plan, if the options ask for diffs.
	Approval Approval
	// Revision is the number of the revision that the run added to the history, or 0.
	Revision int
	// Restores is the revision that a rollback returns to.
	Restores int
	// Rollback is the report of the rollback that followed this run's failure.
	Rollback *Report
	// Parent is the version of the set's parent after the run.
	Parent string

	// Members has each member's inventory entry, after an apply that succeeded.
	Members map[kube.Ref]inventory.Entry
}

// Differs reports whether the run changes the cluster.
func (r *Report) Differs() bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Action.Writes() })
}

// Event reports a run's progress. One of its groups of fields is set.
type Event struct {
	Change  *Change // has just been done, has failed, or cannot be done
	Waiting string  // what the run has begun to wait for
	Warning string
	// RollingBack says that the run has failed, and that what follows is its rollback.
	RollingBack bool

	Phase       string // "checking", "applying", "waiting" or "pruning"
	Done, Total int
}

// report returns the plan as it stands, or nil for nil.
func (r *run) report(p *plan) *Report {
	if p == nil {
		return nil
	}
	r.mu.Lock()
	report := &Report{Warnings: slices.Clone(r.warnings), Approval: p.approval, Parent: p.parent.Version()}
	r.mu.Unlock()
	if p.opened {
		report.Revision = p.history.Newest().Number
	}
	if r.stored != nil && !p.hooksOnly {
		report.Restores = r.stored.revision.Number
	}
	addHooks := func(first bool) {
		for _, h := range filter(p.hooks, func(h *hook) bool { return strings.HasPrefix(h.Hook, "pre-") == first }) {
			report.Changes = append(report.Changes, r.masked(h.Change))
		}
	}
	addHooks(true)
	if r.createdHome != nil {
		report.Changes = append(report.Changes, r.masked(*r.createdHome))
	}
	for _, m := range p.members {
		if r.createdHome == nil || m.id != r.createdHome.ID {
			m.Shared = m.shared
			report.Changes = append(report.Changes, r.masked(m.Change))
		}
	}
	for _, c := range p.ignored {
		report.Changes = append(report.Changes, r.masked(c))
	}
	for _, x := range p.removals {
		if x.Action != "" {
			report.Changes = append(report.Changes, r.masked(x.Change))
		}
	}
	addHooks(false)
	return report
}

// outcome is report for a run that has ended.
func (r *run) outcome(p *plan) *Report {
	report := r.report(p)
	if report == nil {
		return nil
	}
	if p.succeeded {
		report.Members = make(map[kube.Ref]inventory.Entry, len(p.members))
		for _, m := range p.members {
			if !m.shared { // a shared object has no label to watch it by
				report.Members[m.ref()] = m.entry
			}
		}
	}
	for i := range report.Changes {
		switch c := &report.Changes[i]; {
		case c.Outcome != Planned:
		case !c.Action.Writes():
			c.Outcome = Done
		default:
			c.Outcome = Skipped
		}
	}
	return report
}

func (r *run) masked(c Change) Change {
	for _, message := range []*string{&c.Note, &c.Unchecked, &c.Health.Reason} {
		*message = r.masker.Mask(*message)
	}
	c.Err = problem.Mask(c.Err, r.masker.Mask)
	return c
}

func (c *Change) fail(err error) {
	c.Outcome, c.Err, c.Denied = Failed, err, kube.IsDenied(err)
}

// failure returns an error that gives the first failed change in full and
// counts the others, or nil if none failed.
func (p *plan) failure(consequence string) error {
	var failed []*Change
	for _, m := range p.everyMember() {
		if m.Outcome == Failed {
			failed = append(failed, &m.Change)
		}
	}
	for _, x := range p.removals {
		if x.Outcome == Failed {
			failed = append(failed, &x.Change)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	message := describe(failed[0].ID, failed[0].Source) + ": " + failed[0].Err.Error()
	if len(failed) > 1 {
		message += fmt.Sprintf(" (and %d more failed)", len(failed)-1)
	}
	return problem.Wrap(problem.Reword(message, failed[0].Err)).Hint("%s", consequence)
}

func describe(id object.ID, source string) string {
	if source == "" {
		return id.String()
	}
	return fmt.Sprintf("%s (%s)", id, text.OneLine(source))
}

// count returns "1 object" or "2 objects".
func count(n int) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprintf("%d objects", n)
}

// someOf names the first few of several things.
func someOf(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
