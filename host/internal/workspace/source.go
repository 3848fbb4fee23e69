package workspace

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/provenance"
	"github.com/bulkhead/bulkhead/host/internal/revision"
)

// Origin names the project to a set: by its git remote, or else by its place. A Konfiguration's is
// its source.
func (w *Workspace) Origin(ctx context.Context) string {
	if k := w.Konfiguration; k != nil {
		switch spec := k.Spec; {
		case spec.SourceRef != nil:
			return spec.SourceRef.Kind + " " + cmp.Or(spec.SourceRef.Namespace, k.Namespace) + "/" + spec.SourceRef.Name
		case spec.Source != nil:
			return revision.RepositoryName(spec.Source.URL)
		default:
			return revision.RepositoryName(spec.Path)
		}
	}
	return cmp.Or(revision.Remote(ctx, w.Files.Root()), w.Files.Root())
}

// Source returns what a job that has run knows of its source, less the origin. It stays valid once the
// workspace is closed.
func (w *Workspace) Source(job *pipeline.Job) provenance.Source {
	source := job.Source()
	if w.Files.Root() != "" {
		source.MoreGaps = func(ctx context.Context) []provenance.Gap { return revision.Gaps(ctx, w.Files.Root()) }
	}
	return source
}

// Destinations returns the clusters that a pipeline's sources are for, and renders as little as it
// can. Only jsonnet states any before it has rendered. Variables that have no value get a stand-in.
func (w *Workspace) Destinations(ctx context.Context, p manifest.Pipeline) ([]abi.Destination, error) {
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(s manifest.Step) bool {
		return s.Use != "jsonnet" || w.Manifest.Plugins[s.Use].Source != "" || cmp.Or(s.Role, abi.RoleGenerate) != abi.RoleGenerate
	})
	if len(p.Steps) == 0 || w.Konfiguration != nil && w.Konfiguration.Spec.Renderer != konfiguration.Pipeline {
		return nil, nil
	}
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
	outcome, err := w.Job(p).Run(ctx)
	return outcome.Destinations, err
}
