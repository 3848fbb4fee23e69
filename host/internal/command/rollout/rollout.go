// Package rollout plans and applies several sets, each after those that it needs.
package rollout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// maxRuns is how many sets are planned or applied at once.
const maxRuns = 8

// Run is a rendered pipeline on its way to a cluster.
type Run struct {
	*command.Rendered
	Client  *kube.Client
	Set     inventory.Set
	Options cluster.Options
	// Report and Err are what the plan or the apply returned.
	Report *cluster.Report
	Err    error
}

// renderAgain is for a set, or a cluster, that has changed since the render.
func (r *Run) renderAgain(ctx context.Context) ([]object.Object, provenance.Record, error) {
	result, err := r.Again(ctx)
	return result.Objects(), result.Record, err
}

// Plan fills in the report, and writes nothing.
func (r *Run) Plan(ctx context.Context) {
	r.Options.RenderAgain = r.renderAgain
	r.Report, r.Err = cluster.Plan(ctx, r.Client, r.Set, r.Objects(), r.Options)
}

// Apply applies and prunes.
func (r *Run) Apply(ctx context.Context) {
	r.Options.RenderAgain = r.renderAgain
	r.Report, r.Err = cluster.Apply(ctx, r.Client, r.Set, r.Objects(), r.Options)
}

// Changes returns the report's changes, or nil if there is no report.
func (r *Run) Changes() []cluster.Change { return cmp.Or(r.Report, new(cluster.Report)).Changes }

// Differs reports whether the run changes the cluster.
func (r *Run) Differs() bool { return r.Report != nil && r.Report.Differs() }

// PlanAll plans runs that [CheckSets] has passed, and checks them against each other. With quiet, it sends no events.
func PlanAll(ctx context.Context, runs []*Run, quiet bool) error {
	inOrder(runs, func(r *Run, needed []*Run) {
		planned := *r
		if quiet {
			planned.Options.Events = nil
		}
		for _, other := range needed {
			if other.Client.Server() == r.Client.Server() {
				planned.Options.After = append(planned.Options.After, other.pending()...)
			}
		}
		planned.Plan(ctx)
		r.Report, r.Err = planned.Report, planned.Err
	})
	return cmp.Or(failuresOf(runs, "would fail, so nothing was written"), checkObjects(runs))
}

// ApplyAll applies runs that [PlanAll] has passed. If a run fails, the runs that need it are not applied.
func ApplyAll(ctx context.Context, runs []*Run) error {
	inOrder(runs, func(r *Run, needed []*Run) {
		if i := slices.IndexFunc(needed, func(other *Run) bool { return other.Err != nil }); i >= 0 {
			r.Report, r.Err = nil, fmt.Errorf("not applied, since it needs %s", needed[i].Pipeline)
			return
		}
		// Render again, since the steps may look up objects that the needed sets just applied.
		if r.Release != nil && r.Options.Expect == nil && slices.ContainsFunc(needed, (*Run).Differs) {
			if r.Result, r.Err = r.Again(ctx); r.Err != nil {
				r.Report = nil
				return
			}
			r.Options.Provenance = r.Record
		}
		r.Apply(ctx)
	})
	return failuresOf(runs, "failed")
}

// inOrder calls do for the runs side by side, each after those that it needs.
func inOrder(runs []*Run, do func(r *Run, needed []*Run)) {
	done, slots := map[*Run]chan struct{}{}, make(chan struct{}, maxRuns)
	for _, r := range runs {
		done[r] = make(chan struct{})
	}
	var running sync.WaitGroup
	for _, r := range runs {
		running.Go(func() {
			defer close(done[r])
			needed := slices.DeleteFunc(slices.Clone(runs), func(other *Run) bool { return !slices.Contains(r.Needs, other.Pipeline) })
			for _, other := range needed {
				<-done[other]
			}
			slots <- struct{}{}
			do(r, needed)
			<-slots
		})
	}
	running.Wait()
}

func failuresOf(runs []*Run, what string) error {
	failures := make([]error, len(runs))
	for i, r := range runs {
		failures[i] = r.Blame(r.Err)
	}
	return command.JoinFailures(failures, "pipelines "+what)
}

// pending returns the objects that a planned run will write, with their namespaces settled.
func (r *Run) pending() (objects []object.Object) {
	written := map[object.ID]bool{}
	for _, c := range r.Changes() {
		written[c.ID] = c.Action.Writes()
	}
	for _, obj := range r.Objects() {
		for _, obj.Namespace = range []string{cmp.Or(obj.Namespace, r.Set.Namespace), ""} {
			if written[obj.ID()] {
				objects = append(objects, obj)
			}
		}
	}
	return objects
}

// CheckSets refuses two runs for one set.
func CheckSets(runs []*Run) error {
	owners := map[string]*Run{}
	for _, r := range runs {
		key := r.Client.Server() + " " + r.Set.String()
		if owner := owners[key]; owner != nil {
			return problem.New("the pipelines %s and %s are both the set %s of one cluster, and would prune each other", owner.Pipeline, r.Pipeline, r.Set).
				Hint("give each its own applyset, namespace or context, or choose among them with -p")
		}
		owners[key] = r
	}
	return nil
}

// checkObjects refuses what no one plan can see: an object that two runs would both
// apply, or that one might delete before the other has adopted it.
func checkObjects(runs []*Run) (failures error) {
	type place struct {
		server string
		id     object.ID
	}
	owners, pruners := map[place]*Run{}, map[place]*Run{}
	for _, r := range runs {
		for _, c := range r.Changes() {
			if c.Action == cluster.Remove {
				pruners[place{r.Client.Server(), c.ID}] = r
			}
		}
	}
	for _, r := range runs {
		for _, c := range r.Changes() {
			// A change with no source is the Namespace that a set creates for its parent Secret.
			if c.Source == "" || slices.Contains([]cluster.Action{cluster.Remove, cluster.Release, cluster.Keep, cluster.Ignore, cluster.Run}, c.Action) || c.Shared {
				continue
			}
			at, name := place{r.Client.Server(), c.ID}, r.Pipeline
			if owner := owners[at]; owner != nil {
				failures = errors.Join(failures, problem.New("%s is in both %s and %s", c.ID, owner.Pipeline, name).Hint("keep it in one of them, and list that one in the `needs` of the other"))
			} else if pruner := pruners[at]; pruner != nil && !slices.Contains(pruner.Needs, name) {
				failures = errors.Join(failures, problem.New("%s moves from %s to %s, and might be deleted on the way", c.ID, pruner.Pipeline, name).Hint("first apply %s alone, with --adopt", name))
			}
			owners[at] = r
		}
	}
	return failures
}

// Digest identifies the plans of all runs, which must have been made with diffs. It is empty if any run has no plan.
func Digest(runs []*Run) string {
	sum := sha256.New()
	for _, r := range runs {
		if r.Report == nil || r.Report.Approval.Digest == "" {
			return ""
		}
		fmt.Fprintf(sum, "%q %s\n", r.Pipeline, r.Report.Approval.Digest)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// Approve checks that the runs' current plans have the given digest, and holds each run to its plan.
func Approve(runs []*Run, digest string) error {
	if got := Digest(runs); got != digest {
		return cluster.NotApproved(got, digest)
	}
	for _, r := range runs {
		r.Options.Expect = &r.Report.Approval
	}
	return nil
}
