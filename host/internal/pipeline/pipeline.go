// Package pipeline runs the steps that turn a project into a list of objects.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/secret"
)

// Job is one run of a pipeline.
type Job struct {
	Project  *files.Project
	Dir      string // the working folder
	Pipeline manifest.Pipeline
	Find     func(name string) (*plugin.Plugin, error)
	Limits   sandbox.Limits // win over the manifest's

	// Input starts the list. A generator's object replaces one of these that has
	// its identity.
	Input []resource.Object

	Engine  *Share
	NoCache bool
	Notify  func(string)
	Quiet   bool // say nothing of compiling, which differs from run to run

	pool   *sandbox.Pool
	cache  cache.Dir // empty to run every plugin
	masker secret.Masker
	stored atomic.Bool
}

// Outcome is what a job produced. The values of Secrets are masked in all of its
// text, and in the job's error.
type Outcome struct {
	// Items is the final list, or nothing if the job failed. An item's Input is
	// its position in the job's, or -1.
	Items    []resource.Item
	Findings []Finding // those of a step that failed are in the error too
	Logs     []string  // of the steps that succeeded: a label, and all that it logged
}

// Objects returns the items' objects.
func (o Outcome) Objects() []resource.Object { return objectsOf(o.Items) }

func objectsOf(items []resource.Item) []resource.Object {
	objects := make([]resource.Object, len(items))
	for i, item := range items {
		objects[i] = item.Object
	}
	return objects
}

// AsItems returns objects that were made from no input.
func AsItems(objects []resource.Object) []resource.Item {
	items := make([]resource.Item, len(objects))
	for i, object := range objects {
		items[i] = resource.Item{Object: object, Input: -1}
	}
	return items
}

// Run runs the steps in order. Neighbours that do not depend on each other,
// which generators and validators do not, run side by side, and all of their
// failures are reported.
func (j *Job) Run(ctx context.Context) (Outcome, error) {
	steps, err := j.prepare()
	if err != nil {
		return Outcome{}, err
	}
	limit, err := cache.Cap()
	if err != nil {
		return Outcome{}, err
	}
	if slices.ContainsFunc(steps, func(s *step) bool { return s.plugin != nil }) {
		engine := j.Engine.acquire(j.Project.Root(), j.Notify)
		if j.pool = engine.pool; !j.NoCache {
			j.cache = engine.cache
		}
	}

	outcome := Outcome{Items: AsItems(j.Input)}
	for i := range outcome.Items {
		outcome.Items[i].Input = i
	}
	j.masker.Learn(j.Input...)
	for len(steps) > 0 && err == nil {
		n := 1
		for n < len(steps) && steps[n].role == steps[0].role && steps[0].role != abi.RoleTransform {
			n++
		}
		err = j.runTogether(ctx, steps[:n], &outcome)
		steps = steps[n:]
	}

	// Only now is every Secret known, so only now can anything be shown.
	for i := range outcome.Findings {
		outcome.Findings[i].Message = j.masker.Mask(outcome.Findings[i].Message)
	}
	for i := range outcome.Logs {
		outcome.Logs[i] = j.masker.Mask(outcome.Logs[i])
	}
	if j.stored.Load() {
		j.cache.Trim(limit)
	}
	if err != nil {
		outcome.Items = nil
		err = cmp.Or(context.Cause(ctx), errors.New(j.masker.Mask(err.Error())))
	}
	return outcome, err
}

func (j *Job) runTogether(ctx context.Context, steps []*step, outcome *Outcome) error {
	results, failures := make([]Outcome, len(steps)), make([]error, len(steps))
	var running sync.WaitGroup
	for i, s := range steps {
		running.Go(func() {
			if results[i], failures[i] = j.runStep(ctx, s, outcome.Items); failures[i] != nil {
				failures[i] = fmt.Errorf("%s: %w", s.label, failures[i])
			}
		})
	}
	running.Wait()

	for i, result := range results {
		outcome.Findings = append(outcome.Findings, result.Findings...)
		outcome.Logs = append(outcome.Logs, result.Logs...)
		switch steps[i].role {
		case abi.RoleGenerate:
			outcome.Items = j.replaceOrAppend(outcome.Items, result.Items)
		case abi.RoleTransform:
			outcome.Items = result.Items
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return CheckUnique(outcome.Items, j.Pipeline.Namespace)
}

func (j *Job) replaceOrAppend(list, generated []resource.Item) []resource.Item {
	list = slices.Clone(list)
	given := map[resource.ID]int{}
	for i, item := range list {
		if item.Input >= 0 {
			given[item.ID()] = i
		}
	}
	for _, item := range generated {
		if i, found := given[item.ID()]; found {
			list[i].Object = item.Object
			delete(given, item.ID())
		} else {
			list = append(list, item)
		}
	}
	return list
}

// CheckUnique refuses two objects with one identity, and names the source of
// each. Two that were both in the job's input are its caller's affair.
func CheckUnique(objects []resource.Item, defaultNamespace string) error {
	const maxShown = 20
	var problems []error
	first := make(map[resource.ID]resource.Item, len(objects))
	for _, object := range objects {
		id := object.ID()
		id.Namespace = cmp.Or(id.Namespace, defaultNamespace)
		if twin, taken := first[id]; !taken {
			first[id] = object
		} else if twin.Input < 0 || object.Input < 0 || twin.Input == object.Input {
			problems = append(problems, fmt.Errorf("%s is defined twice: in %s and in %s", object.ID(), twin.Source, object.Source))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	if len(problems) > maxShown {
		problems = append(problems[:maxShown], fmt.Errorf("and %d more", len(problems)-maxShown))
	}
	return fmt.Errorf("%w\nhint: remove or rename one of each pair", errors.Join(problems...))
}
