package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/render/cache"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// run is one pass over a request's steps.
type run struct {
	Request
	*lookups
	runtime  *Runtime
	secrets  *secret.Masker
	decrypts bool
	required *abi.Required // for the validators of a policy
	// alter, if set, changes each file that is read.
	alter func(name string, contents []byte) []byte

	pool       *sandbox.Pool
	cache      cache.Dir    // empty to run every plugin
	stored     atomic.Int64 // bytes, in the cache
	modulesRun atomic.Int64
	keepsYAML  bool   // a step needs the files' comments
	within     string // the step that this run is a part of, in the trace
	computes   bool   // a plugin makes or changes objects
	result     Result

	mu   sync.Mutex // guards seen, and the result's Cluster
	seen observed
}

// lookups are made once for a render, however often its steps run.
type lookups struct {
	resolver *fetch.Resolver
	plugins  sync.Map // by name
	live     *live
	trace    *trace // nil unless it is asked for
}

func (rt *Runtime) newRun(request Request, secrets *secret.Masker) *run {
	if request.Notify == nil {
		request.Notify = func(string) {}
	}
	r := &run{Request: request, lookups: &lookups{resolver: request.Resolver(), live: &live{seed: cmp.Or(request.Facts.Seed, NewSeed())}, trace: newTrace(request)}, runtime: rt, secrets: secrets}
	r.decrypts = request.Pipeline.Decrypt && request.Trust.decrypt && request.Purpose != Pin
	r.result.Destination = request.Source.Destination(request.Pipeline)
	return r
}

// runPipeline runs the steps in order. Adjacent generators run side by side, as do adjacent
// validators, and all of their failures are reported. A tenant's steps run one at a time.
func (r *run) runPipeline(ctx context.Context) error {
	if r.decrypts || r.Pipeline.Decrypt && r.Purpose < Pin {
		if err := r.Trust.policy.CheckDecrypt(); err != nil {
			return err
		}
	}
	steps, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	r.computes = slices.ContainsFunc(steps, func(s *step) bool { return s.plugin != nil && s.role != abi.RoleValidate || s.Package != "" })
	r.keepsYAML = slices.ContainsFunc(steps, func(s *step) bool { return s.Input == abi.FormatYAML })
	if named, given := r.Pipeline.Cluster, r.Facts.ClusterName; named != "" && given != "" && named != given {
		return problem.New("the pipeline is only for the cluster %q, so the name %q is refused", named, given).Hint("drop %s, or remove cluster from the pipeline", problem.ClusterName)
	}
	if _, err := cache.Cap(); err != nil {
		return err
	}
	if r.Purpose != Locate { // a stream names no cluster
		err = r.readInput(ctx)
	}
	for len(steps) > 0 && err == nil {
		n := 1
		for n < len(steps) && steps[n].role == steps[0].role && steps[0].role != abi.RoleTransform && steps[0].role != abi.RoleExpand && r.Trust.tenant == "" {
			n++
		}
		readFiles := slices.ContainsFunc(steps[:n], func(s *step) bool { return s.Files != nil })
		err = r.runTogether(ctx, steps[:n])
		if steps = steps[n:]; err == nil && readFiles {
			steps, err = r.withFleet(ctx, steps)
		}
		if err == nil {
			steps, err = r.withKustomizations(ctx, steps)
		}
		if err == nil {
			err = new(tally).add(r, r.result.Objects())
		}
		if err == nil && r.within == "" { // a package's later functions may yet tell two objects apart
			err = checkUnique(r.result.Items, r.Pipeline.Namespace, len(steps) > 0)
		}
	}
	r.trimCache(ctx)
	return err
}

func (r *run) openCache() {
	if r.pool != nil {
		return
	}
	// Checking an old entry replays its fetches, which would be pinned by mistake.
	if r.cache, r.pool = r.runtime.open(r.Source.Files.Root(), r.Notify); r.NoCache || r.Purpose == Pin {
		r.cache = ""
	}
}

func (r *run) trimCache(ctx context.Context) {
	if stored := r.stored.Swap(0); stored > 0 {
		limit, _ := cache.Cap() // the run has checked it
		r.cache.Trim(context.WithoutCancel(ctx), size.Bytes(stored), limit)
	}
}

// readInput starts the list, with the request's input or the objects of a stream.
func (r *run) readInput(ctx context.Context) error {
	r.secrets.Learn(r.Input...)
	for i, obj := range r.Input {
		r.result.Items = append(r.result.Items, object.Item{Object: obj, Input: i})
	}
	stream := r.Source.Stream
	if stream == nil {
		return nil
	}
	data, err := stream.Read(ctx)
	if err == nil && r.decrypts {
		data, err = r.Trust.keys.Decrypt(stream.Name, data, r.secrets.LearnValues)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", stream.Label, err)
	}
	objects, err := object.Read(stream.Label, data)
	r.result.Items = append(r.result.Items, asItems(objects)...)
	return cmp.Or(err, checkUnique(r.result.Items, "", false))
}

// finish masks the result's text, and adds what the steps were seen to read.
func (r *run) finish() Result {
	result := r.result
	for i, f := range result.Findings {
		result.Findings[i].Message, result.Findings[i].Field = r.secrets.MaskMessage(f.Message), r.secrets.Mask(f.Field)
		if f.hazard != nil {
			result.Hazards = append(result.Hazards, provenance.Hazard{Object: f.id, Namespace: f.hazard.UnlessNamespace, Message: result.Findings[i].withoutSeverity()})
		}
	}
	for _, d := range result.Deliveries {
		for i, gap := range d.Gaps {
			d.Gaps[i].Reason = r.secrets.MaskMessage(gap.Reason)
		}
		for i, f := range d.Findings {
			d.Findings[i].Message = r.secrets.MaskMessage(f.Message)
		}
	}
	for i, log := range result.Logs {
		result.Logs[i] = r.secrets.MaskMessage(log)
	}
	result.Random, result.Seeded, result.TellsUpgrade = r.seen.random, r.seen.seeded, r.seen.revision
	result.Steps = r.trace.masked(r.secrets)
	result.Target, result.Gaps, result.Decrypted, result.Secrets = r.Source.TargetName(r.Pipeline), r.seen.gaps, r.decrypts, r.secrets
	result.Encrypted, result.Fetched, result.ModulesRun = map[string][]byte{}, r.resolver.Used(), int(r.modulesRun.Load())
	for name, contents := range r.seen.encrypted {
		result.Encrypted[files.FromRoot(name)] = contents
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.seen.files))) {
		if files.Within(abi.SourceDir, name) {
			result.Files = append(result.Files, files.FromRoot(name))
		}
	}
	return result
}

func (r *run) runTogether(ctx context.Context, steps []*step) error {
	if slices.ContainsFunc(steps, func(s *step) bool { return s.plugin != nil }) {
		r.openCache()
	}
	outcome := &r.result
	results, failures := make([]Result, len(steps)), make([]error, len(steps))
	var running sync.WaitGroup
	for i, s := range steps {
		running.Go(func() {
			results[i], failures[i] = r.runStep(ctx, s, outcome.Items)
			if r.trace.finish(r, s, results[i], failures[i]); failures[i] != nil {
				failures[i] = fmt.Errorf("%s: %w", s.label, failures[i])
			}
		})
	}
	running.Wait()

	for i, result := range results {
		outcome.Findings = append(outcome.Findings, result.Findings...)
		outcome.Logs = append(outcome.Logs, result.Logs...)
		for _, f := range result.Findings {
			if f.destination != (abi.Destination{}) && !slices.Contains(outcome.Destination.Clusters, f.destination) {
				outcome.Destination.Clusters = append(outcome.Destination.Clusters, f.destination)
			}
		}
		switch steps[i].role {
		case abi.RoleGenerate:
			outcome.Items = replaceOrAppend(outcome.Items, result.Items)
		case abi.RoleExpand:
			outcome.Items = slices.Concat(outcome.Items, result.Items)
		case abi.RoleTransform:
			outcome.Items = result.Items
		}
	}
	return errors.Join(failures...)
}

func replaceOrAppend(list, generated []object.Item) []object.Item {
	list = slices.Clone(list)
	given := map[object.ID]int{}
	for i, item := range list {
		if item.Input >= 0 {
			given[item.ID()] = i
		}
	}
	for _, item := range generated {
		if i, found := given[item.ID()]; found {
			item.Package, item.Written = list[i].Package, cmp.Or(item.Written, list[i].Written)
			list[i].Object = item.Object
			delete(given, item.ID())
		} else {
			list = append(list, item)
		}
	}
	return list
}

// asItems returns objects that were made from no input.
func asItems(objects []object.Object) []object.Item {
	items := make([]object.Item, len(objects))
	for i, obj := range objects {
		items[i] = object.Item{Object: obj, Input: -1}
	}
	return items
}
