package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/program"
)

// maxRuns is how many sets are planned or applied at once.
const maxRuns = 8

// convergeAll plans every run, and only if all is well applies them.
func convergeAll(ctx context.Context, c *console, runs []*run) error {
	if err := checkSets(runs); err != nil {
		return err
	}
	inOrder(runs, func(r *run, needed []*run) {
		events := r.options.Events
		if !c.dryRun { // the apply will tell the same
			r.options.Events = nil
		}
		for _, other := range needed {
			if other.server == r.server {
				r.options.After = append(r.options.After, other.pending()...)
			}
		}
		r.plan(ctx)
		r.options.Events = events
	})
	err := cmp.Or(failuresOf(runs, "would fail, so nothing was written"), checkObjects(runs))
	if err != nil || c.dryRun {
		c.dryRun = true
		return finishAll(c, runs, err)
	}

	inOrder(runs, func(r *run, needed []*run) {
		if i := slices.IndexFunc(needed, func(other *run) bool { return other.err != nil }); i >= 0 {
			r.report, r.err = nil, fmt.Errorf("not applied, since it needs %s", needed[i].settings.Pipeline)
			return
		}
		r.apply(ctx)
	})
	return finishAll(c, runs, failuresOf(runs, "failed"))
}

// inOrder calls do for the runs side by side, each after those that it needs.
func inOrder(runs []*run, do func(r *run, needed []*run)) {
	done, slots := map[*run]chan struct{}{}, make(chan struct{}, maxRuns)
	for _, r := range runs {
		done[r] = make(chan struct{})
	}
	var running sync.WaitGroup
	for _, r := range runs {
		running.Go(func() {
			defer close(done[r])
			needed := slices.DeleteFunc(slices.Clone(runs), func(other *run) bool { return !slices.Contains(r.needs, other.settings.Pipeline) })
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

func failuresOf(runs []*run, what string) error {
	failures := make([]error, len(runs))
	for i, r := range runs {
		failures[i] = r.blame(r.err)
	}
	return joinFailures(failures, what)
}

func idOf(c host.Change) resource.ID {
	return resource.ID{Group: resource.Group(c.APIVersion), Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
}

// pending returns the objects that a planned run will write, with their namespaces settled.
func (r *run) pending() (objects []host.Object) {
	written := map[resource.ID]bool{}
	for _, c := range r.changes() {
		written[idOf(c)] = changesCluster(c.Action)
	}
	for _, object := range r.Objects {
		for _, object.Namespace = range []string{cmp.Or(object.Namespace, r.set.Namespace), ""} {
			if written[resource.Object(object).ID()] {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

func checkSets(runs []*run) error {
	owners := map[string]*run{}
	for _, r := range runs {
		key := r.server + " " + r.set.String()
		if owner := owners[key]; owner != nil {
			return fmt.Errorf("the pipelines %s and %s are both the set %s of one cluster, and would prune each other\n"+
				"hint: give each its own applyset, namespace or context, or choose among them with -p", owner.settings.Pipeline, r.settings.Pipeline, r.set)
		}
		owners[key] = r
	}
	return nil
}

// checkObjects refuses what no one plan can see: an object that two runs would both
// apply, or that one might delete before the other has adopted it.
func checkObjects(runs []*run) (failures error) {
	type place struct {
		server string
		id     resource.ID
	}
	owners, pruners := map[place]*run{}, map[place]*run{}
	for _, r := range runs {
		for _, c := range r.changes() {
			if c.Action == host.ActionDelete {
				pruners[place{r.server, idOf(c)}] = r
			}
		}
	}
	for _, r := range runs {
		for _, c := range r.changes() {
			// What has no source is the Namespace that sets create for their parents.
			if c.Source == "" || slices.Contains([]host.Action{host.ActionDelete, host.ActionRelease, host.ActionKeep, host.ActionIgnore}, c.Action) {
				continue
			}
			at, name := place{r.server, idOf(c)}, r.settings.Pipeline
			if owner := owners[at]; owner != nil {
				failures = errors.Join(failures, fmt.Errorf("%s is in both %s and %s\nhint: keep it in one, which the other needs", c.ObjectRef, owner.settings.Pipeline, name))
			} else if pruner := pruners[at]; pruner != nil && !slices.Contains(pruner.needs, name) {
				failures = errors.Join(failures, fmt.Errorf("%s moves from %s to %s, and might be deleted on the way\nhint: first apply %[3]s alone, with --adopt", c.ObjectRef, pruner.settings.Pipeline, name))
			}
			owners[at] = r
		}
	}
	return failures
}

// finishAll prints what is left to say, then a line for each set that is not
// unchanged, and the totals.
func finishAll(c *console, runs []*run, err error) error {
	if c.json {
		var document struct {
			Pipelines []runDocument `json:"pipelines"`
			Error     string        `json:"error,omitempty"`
		}
		for _, r := range runs {
			one := r.out.document(r.report, r.err)
			one.Pipeline = r.settings.Pipeline
			document.Pipelines = append(document.Pipelines, one)
		}
		if err != nil {
			document.Error = err.Error()
		}
		return cmp.Or(err, program.PrintJSON(c.stdout, document))
	}

	var all []host.Change
	for _, r := range runs {
		all = append(all, r.changes()...)
		for _, change := range r.changes() {
			if c.diff && change.Action == host.ActionDelete && change.Outcome == host.OutcomePlanned {
				r.out.change(change)
			}
		}
	}
	for _, r := range runs {
		if r.report != nil {
			r.out.changes(r.report, r.err)
		}
	}
	for _, r := range runs {
		if r.report == nil {
			r.out.print(c.summaries(), "set "+r.set.String()+": not done")
		} else if r.err != nil || r.differs() {
			r.out.print(c.summaries(), r.out.summary(r.changes()))
		}
	}
	if len(all) > 0 || err == nil {
		c.write(c.summaries(), fmt.Sprintf("all %d pipelines: %s", len(runs), counted(all)))
	}
	return cmp.Or(err, c.writeErr)
}

func (r *run) differs() bool {
	return slices.ContainsFunc(r.changes(), func(c host.Change) bool { return changesCluster(c.Action) })
}
