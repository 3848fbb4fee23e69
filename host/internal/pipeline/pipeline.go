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
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/policy"
	"github.com/bulkhead/bulkhead/host/internal/provenance"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/secret"
	"github.com/bulkhead/bulkhead/host/internal/sops"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Job is one run of a pipeline.
type Job struct {
	Project  *files.Project
	Dir      string // the working folder
	Pipeline manifest.Pipeline
	Find     func(name string) (*plugin.Plugin, error)
	Limits   sandbox.Limits // win over the manifest's
	Ceiling  sandbox.Limits // win over those
	Inputs   *inputs.Resolver
	Facts    Facts
	Policy   *policy.Policy
	Decrypt  bool // the SOPS files that steps read

	SkipValidators bool

	// Tenant, if set, names one of several owners whose jobs share the engine. None finds
	// another's results in the cache, or waits for long on another's plugin. Its steps run in turn.
	Tenant string

	// Ran counts the modules that were run, and not answered from the cache.
	Ran atomic.Int64

	// Masker learns the run's secrets, and Keys are the user's, unless they are set.
	Masker *secret.Masker
	Keys   *sops.Keyring

	// Input starts the list. A generator's object replaces one of these that has
	// its identity.
	Input []resource.Object

	Engine  *Share
	NoCache bool
	Notify  func(string)
	Quiet   bool // say nothing of compiling, which differs from run to run

	pool   *sandbox.Pool
	cache  cache.Dir    // empty to run every plugin
	stored atomic.Int64 // bytes, in the cache

	// alter, if set, changes each file that is read.
	alter        func(name string, contents []byte) []byte
	computes     bool              // a plugin makes or changes objects
	destinations []abi.Destination // of the steps that have ended

	mu      sync.Mutex // guards the next two
	seen    observed
	cluster provenance.Cluster

	plugins sync.Map // by name
	live    struct {
		sync.Once
		labels map[string]map[string]string
		err    error
	}
}

// Outcome is what a job produced. The values of Secrets are masked in all of its
// text, and in the job's error.
type Outcome struct {
	// Items is the final list, or nothing if the job failed. An item's Input is
	// its position in the job's, or -1.
	Items    []resource.Item
	Findings []Finding // those of a step that failed are in the error too
	Logs     []string  // of the steps that succeeded: a label, and all that it logged
	// Destinations are the clusters that the steps said their objects are for.
	Destinations []abi.Destination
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
	steps = slices.DeleteFunc(steps, func(s *step) bool { return j.SkipValidators && s.role == abi.RoleValidate })
	j.computes = slices.ContainsFunc(steps, func(s *step) bool { return s.plugin != nil && s.role != abi.RoleValidate })
	if named := j.Pipeline.Cluster; named != "" && j.Facts.ClusterName != "" && named != j.Facts.ClusterName {
		return Outcome{}, fmt.Errorf("the pipeline is only for the cluster %q, so the name %q is refused\nhint: drop --cluster-name, or remove cluster from the pipeline", named, j.Facts.ClusterName)
	}
	j.Facts.ClusterName = cmp.Or(j.Facts.ClusterName, j.Pipeline.Cluster)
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
	j.Masker.Learn(j.Input...)
	for len(steps) > 0 && err == nil {
		n := 1
		for n < len(steps) && steps[n].role == steps[0].role && steps[0].role != abi.RoleTransform && j.Tenant == "" {
			n++
		}
		err = j.runTogether(ctx, steps[:n], &outcome)
		if steps = steps[n:]; err == nil {
			err = cmp.Or(new(tally).add(j, outcome.Objects()), checkUnique(outcome.Items, j.Pipeline.Namespace, len(steps) > 0))
		}
	}

	// Only now is every Secret known, so only now can anything be shown.
	for i := range outcome.Findings {
		f := &outcome.Findings[i]
		f.Message, f.Field = j.Masker.MaskMessage(f.Message), j.Masker.Mask(f.Field)
	}
	for i := range outcome.Logs {
		outcome.Logs[i] = j.Masker.MaskMessage(outcome.Logs[i])
	}
	outcome.Destinations = j.destinations
	if stored := j.stored.Swap(0); stored > 0 {
		j.cache.Trim(context.WithoutCancel(ctx), size.Bytes(stored), limit)
	}
	if err != nil {
		outcome.Items = nil
		err = cmp.Or(context.Cause(ctx), errors.New(j.Masker.MaskMessage(err.Error())))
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
		for _, f := range result.Findings {
			if f.destination != (abi.Destination{}) && !slices.Contains(j.destinations, f.destination) {
				j.destinations = append(j.destinations, f.destination)
			}
		}
		switch steps[i].role {
		case abi.RoleGenerate:
			outcome.Items = j.replaceOrAppend(outcome.Items, result.Items)
		case abi.RoleTransform:
			outcome.Items = result.Items
		}
	}
	return errors.Join(failures...)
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
