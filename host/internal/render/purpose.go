package render

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
)

// stepsUntilLastFetch leaves out the last steps, if none of them could fetch.
func (r *run) stepsUntilLastFetch(ctx context.Context) []manifest.Step {
	for i, s := range slices.Backward(r.Pipeline.Steps) {
		fetches := s.Fetch != nil || s.Implicit && s.Use != "" || s.Package != ""
		// A renderer with no grant is run too, so that it can say which one it needs.
		if !fetches && slices.Contains(builtin.Names, s.Use) {
			p, err := r.find(ctx, s.Use)
			fetches = err == nil && isRenderer(p) && cmp.Or(s.Role, p.Descriptor.Role) == abi.RoleGenerate
		}
		if fetches {
			return r.Pipeline.Steps[:i+1]
		}
	}
	return nil
}

// locatingPipeline keeps the steps that can name a cluster without rendering: the jsonnet steps, for
// Tanka. Variables that have no value get a stand-in.
func (r *run) locatingPipeline() manifest.Pipeline {
	p := r.Pipeline
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(s manifest.Step) bool {
		return s.Use != "jsonnet" || s.Config["tanka"] == false || r.Source.Catalog.Entries[s.Use].Source != "" || cmp.Or(s.Role, abi.RoleGenerate) != abi.RoleGenerate
	})
	for i, step := range p.Steps {
		if step.ConfigMap == nil && step.ConfigPath == "" {
			p.Steps[i].Config = map[string]any{"destinationOnly": true}
			maps.Copy(p.Steps[i].Config, step.Config)
		}
	}
	p.Vars = maps.Clone(p.Vars)
	for _, name := range p.Unset {
		p.Vars[name] = "unset"
	}
	p.Unset = nil
	return p
}
