package host

import "github.com/bulkhead/bulkhead/host/internal/apply"

// Report says what a run would do, or what it did.
type Report struct {
	// Changes has one entry for each object, in a stable order: that of the
	// apply, and then that of the prune.
	Changes []Change `json:"changes"`

	// Warnings are the server's and our own, each once.
	Warnings []string `json:"warnings,omitempty"`
}

// Change is what a run does about one object.
type Change struct {
	ObjectRef
	Source  string  `json:"source,omitempty"`
	Action  Action  `json:"action"`
	Outcome Outcome `json:"outcome"`

	// Note gives the reason, where the action alone does not.
	Note string `json:"note,omitempty"`

	// Lingering says that the server has accepted a delete, and that the object is not gone yet.
	Lingering bool `json:"lingering,omitempty"`

	// Unchecked says why the server could not validate the object before the
	// first write, as when it depends on another that the run creates.
	Unchecked string `json:"unchecked,omitempty"`

	// Diff is a unified diff of the object as YAML, if one was asked for.
	Diff string `json:"diff,omitempty"`

	// Health is set once the run has waited for it.
	Health Health `json:"health,omitzero"`

	// Error is set if the outcome is [OutcomeFailed].
	Error string `json:"error,omitempty"`
}

// Action is what is to be done about an object.
type Action string

// The actions. Only the last three leave the object as it is.
const (
	ActionCreate    Action = "create"
	ActionUpdate    Action = "update"
	ActionAdopt     Action = "adopt"   // it exists, and becomes a member
	ActionReplace   Action = "replace" // it is deleted and created again
	ActionDelete    Action = "delete"
	ActionRelease   Action = "release" // it stays, without the set's metadata
	ActionUnchanged Action = "unchanged"
	ActionKeep      Action = "keep"   // it has left the rendering, and is not pruned
	ActionIgnore    Action = "ignore" // the rendering says not to manage it
)

// Outcome says what became of an [Action].
type Outcome string

// The outcomes.
const (
	OutcomePlanned Outcome = "planned" // only in a plan or a dry run
	OutcomeDone    Outcome = "done"
	OutcomeFailed  Outcome = "failed"
	OutcomeSkipped Outcome = "skipped" // the run ended first, or what it needs failed
)

// Event tells of a run as it goes. One of Change, Waiting, Warning and Phase is set.
type Event struct {
	// Change has just been carried out, has failed, or is skipped because what
	// it needs has failed.
	Change *Change

	// Waiting says, for a person, what the run has begun to wait for.
	Waiting string

	// Warning is one of [Report.Warnings].
	Warning string

	// Phase names what the run is doing, for a person, and Done of its Total
	// objects are through it.
	Phase       string
	Done, Total int
}

func newReport(report *apply.Report) *Report {
	if report == nil {
		return nil
	}
	public := &Report{Changes: make([]Change, len(report.Changes)), Warnings: report.Warnings}
	for i, change := range report.Changes {
		public.Changes[i] = newChange(change)
	}
	return public
}

func newChange(c apply.Change) Change {
	return Change{
		ObjectRef: objectRef(c.APIVersion, c.ID), Source: c.Source, Action: Action(c.Action), Outcome: Outcome(c.Outcome),
		Note: c.Note, Lingering: c.Lingering, Unchecked: c.Unchecked, Diff: c.Diff, Health: Health{string(c.Health.State), c.Health.Reason}, Error: c.Error,
	}
}

func relayEvents(to func(Event)) func(apply.Event) {
	if to == nil {
		return nil
	}
	return func(e apply.Event) {
		event := Event{Waiting: e.Waiting, Warning: e.Warning, Phase: e.Phase, Done: e.Done, Total: e.Total}
		if e.Change != nil {
			event.Change = new(newChange(*e.Change))
		}
		to(event)
	}
}
