package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/kptfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

func imageOf(f kptfile.Function) string {
	if name, _ := builtin.SplitImage(f.Image); f.Tag != "" {
		return name + ":" + f.Tag
	}
	return f.Image
}

// check refuses, before anything runs, every function that has no plugin.
func (r *packageRun) check(top *kptPackage) error {
	var missing error
	var example string
	var visit func(*kptPackage)
	visit = func(p *kptPackage) {
		for _, f := range p.Functions() {
			image := imageOf(f)
			function, _ := builtin.FunctionOf(image)
			if f.Exec != "" && !isOurs(f.Exec) {
				missing = errors.Join(missing, fmt.Errorf("%s: cannot run the program %s, since functions run only as Wasm; build it as a Wasm plugin, and name it as an image", p.name(), text.OneLine(strings.Fields(f.Exec + " .")[0])))
			} else if f.Exec == "" && function == "" && r.Source.Catalog.Entries[r.Source.Catalog.EntryFor(image)].Source == "" {
				missing = errors.Join(missing, fmt.Errorf("%s: the function %s is not built in, and no container is ever run", p.name(), text.OneLine(image)))
				example, _ = builtin.SplitImage(cmp.Or(example, image))
			}
		}
		for _, child := range p.children {
			visit(child)
		}
	}
	if visit(top); missing == nil {
		return nil
	}
	mapping := fmt.Sprintf("plugins.%q.source = \"function.wasm\"   # or an oci:// or https:// address, which `bulkhead lock` pins", cmp.Or(example, "example.com/function"))
	step := fmt.Sprintf("pipelines.default.steps = [{ package = %q", r.step.Package)
	return problem.Wrap(missing).
		Hint("build the function with GOOS=wasip1 GOARCH=wasm, and map its image in a plugins.toml:\n  version = 1\n  %s\n  %s }]", mapping, step).
		Hint("if kpt has rendered the package in place, take its files as they are:\n  version = 1\n  %s, functions = false }]", step)
}

// runFunction runs one entry of a Kptfile's pipeline, as a pipeline of its own in the package's folder.
func (r *packageRun) runFunction(ctx context.Context, p *kptPackage, i int, objects []object.Object) ([]object.Object, error) {
	f, validates := p.Functions()[i], i >= len(p.Pipeline.Mutators)
	config, err := p.configOf(f, objects)
	if err != nil {
		return nil, fmt.Errorf("function %d: %w", i+1, err)
	}
	request, source := r.Request, *r.Source
	source.Target.Dir, source.Stream = p.dir, nil
	request.Source, request.Pipeline = &source, manifest.Pipeline{ApplySet: r.Pipeline.ApplySet, Namespace: r.Pipeline.Namespace, Cluster: r.Pipeline.Cluster, Decrypt: r.Pipeline.Decrypt}
	seesLocal := true
	if f.Exec == "" {
		step := manifest.Step{Name: cmp.Or(f.Name, path.Base(imageOf(f))), Use: imageOf(f), Role: abi.RoleTransform, FunctionConfig: config, Implicit: true}
		found, err := r.find(ctx, step.Use)
		if err != nil {
			return nil, err
		}
		step.Input, step.Judge = cmp.Or(found.Descriptor.Input, abi.FormatYAML), cmp.Or(found.Descriptor.Judge, abi.JudgeExit)
		if found.Descriptor.Role == abi.RoleExpand {
			step.Role = abi.RoleExpand
		}
		request.Pipeline.Steps = []manifest.Step{step}
	} else if seesLocal, err = r.prepareExec(&request, f, config); err != nil {
		return nil, fmt.Errorf("function %d: %w", i+1, err)
	}
	if validates && r.Purpose >= Compare {
		return objects, nil
	}
	request.Pipeline.Steps = slices.Clone(request.Pipeline.Steps)
	for n := range request.Pipeline.Steps {
		if step := &request.Pipeline.Steps[n]; len(request.Pipeline.Steps) == 1 {
			if step.Offset = i; validates && step.Use != "" {
				step.Role = abi.RoleValidate
			}
		}
	}

	chosen, err := choose(asItems(objects), f.Selectors, f.Exclude)
	if err != nil {
		return nil, err
	} else if !seesLocal {
		chosen = chosen.without(func(o object.Object) bool { return o.Kind == kptfile.Name || o.IsLocal() })
	}
	request.Input = chosen.chosen
	items, err := r.runNested(ctx, request, p.name())
	if err != nil || validates {
		return objects, err
	}
	objects = nil
	for _, item := range chosen.merge(items) {
		if item.Package == "" {
			item.Object = p.place(item.Object, f)
		}
		objects = append(objects, item.Object)
	}
	return objects, nil
}

// runNested runs a request within this run's limits, cache and record.
func (r *packageRun) runNested(ctx context.Context, request Request, label string) ([]object.Item, error) {
	inner := r.runtime.newRun(request, r.secrets)
	inner.lookups, inner.alter, inner.within = r.lookups, r.alter, path.Join(r.within, r.step.traceName(), path.Dir(label))
	if request.Source.Catalog.Manifest != r.Source.Catalog.Manifest || request.Source.Catalog.Extra != nil {
		inner.lookups = &lookups{resolver: r.resolver, live: r.live, trace: r.trace}
	}
	err := inner.runPipeline(ctx)
	r.modulesRun.Add(inner.modulesRun.Load())
	r.keep(&inner.seen)
	for _, finding := range inner.result.Findings {
		finding.Step = label + ": " + finding.Step
		r.outcome.Findings = append(r.outcome.Findings, finding)
	}
	for _, log := range inner.result.Logs {
		r.outcome.Logs = append(r.outcome.Logs, label+": "+log)
	}
	return inner.result.Items, err
}

// configOf returns a function's config. A config from a file includes the earlier functions' changes.
func (p *kptPackage) configOf(f kptfile.Function, objects []object.Object) ([]byte, error) {
	if f.ConfigPath == "" && len(f.ConfigMap) == 0 {
		return nil, nil
	} else if f.ConfigPath == "" {
		return json.Marshal(abi.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": configMetadata, "data": f.ConfigMap})
	}
	file := files.FromRoot(path.Join(p.dir, f.ConfigPath))
	for _, among := range [][]object.Object{objects, p.objects} {
		found := slices.DeleteFunc(slices.Clone(among), func(o object.Object) bool { return o.Source != file || o.Package != files.FromRoot(p.dir) })
		if len(found) == 1 {
			return found[0].JSON, nil
		} else if len(found) > 1 {
			return nil, fmt.Errorf("its configPath, %s, must hold one object, and has %d", text.OneLine(f.ConfigPath), len(found))
		}
	}
	return nil, problem.New("its configPath, %s, is not a file of this package with an object in it", text.OneLine(f.ConfigPath)).Hint("it may be neither a subpackage's, nor in .krmignore")
}
