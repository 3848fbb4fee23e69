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
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/secret"
)

// Job is one run of a pipeline.
type Job struct {
	Project  *files.Project
	Dir      string // the working folder
	Pipeline manifest.Pipeline
	Plugins  map[string]manifest.Plugin
	Limits   sandbox.Limits // win over the manifest's

	Pool   *sandbox.Pool
	Cache  cache.Dir // empty to run every plugin
	Notify func(string)

	masker secret.Masker
	stored atomic.Bool
}

// Outcome is what a job produced. The values of Secrets are masked in all of its
// text, and in the job's error.
type Outcome struct {
	Objects  []resource.Object // none if the job failed
	Findings []Finding         // of the steps that succeeded
	Logs     []string          // likewise: a step's label, and all that it logged
	Stored   bool              // something was added to the cache
}

// Run runs the steps in order. Neighbours that do not depend on each other,
// which generators and validators do not, run side by side, and all of their
// failures are reported.
func (j *Job) Run(ctx context.Context) (Outcome, error) {
	steps, err := j.prepare()
	if err != nil {
		return Outcome{}, err
	}
	var outcome Outcome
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
	outcome.Stored = j.stored.Load()
	if err != nil {
		outcome.Objects = nil
		err = cmp.Or(context.Cause(ctx), errors.New(j.masker.Mask(err.Error())))
	}
	return outcome, err
}

func (j *Job) runTogether(ctx context.Context, steps []*step, outcome *Outcome) error {
	results, failures := make([]Outcome, len(steps)), make([]error, len(steps))
	var running sync.WaitGroup
	for i, s := range steps {
		running.Go(func() {
			if results[i], failures[i] = j.runStep(ctx, s, outcome.Objects); failures[i] != nil {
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
			outcome.Objects = slices.Concat(outcome.Objects, result.Objects)
		case abi.RoleTransform:
			outcome.Objects = result.Objects
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return CheckUnique(outcome.Objects, j.Pipeline.Namespace)
}

// CheckUnique refuses two objects with one identity, and names the source of each.
func CheckUnique(objects []resource.Object, defaultNamespace string) error {
	const maxShown = 20
	var problems []error
	first := make(map[resource.ID]string, len(objects))
	for _, object := range objects {
		id := object.ID()
		id.Namespace = cmp.Or(id.Namespace, defaultNamespace)
		if source, taken := first[id]; taken {
			problems = append(problems, fmt.Errorf("%s is defined twice: in %s and in %s", object.ID(), source, object.Source))
		} else {
			first[id] = object.Source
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
