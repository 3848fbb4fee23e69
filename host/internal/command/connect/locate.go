package connect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Locate returns where a target's objects go, for the commands that need no objects. So the same
// arguments mean the same set, in the same cluster, as they do to apply.
func (o Options) Locate(ctx context.Context, name string, target command.Options) (none provenance.Destination, _ error) {
	if name != "" || target.Pipeline() != "" || target.Konfiguration != "" {
		return o.locateTarget(ctx, name, target)
	}
	// With no target named, the current folder may be about other sets, or none.
	if _, err := os.Stat(files.ManifestName); err != nil {
		to, err := o.locateTarget(ctx, "", target)
		if errors.Is(err, errUnknown) && o.ApplySet != "" {
			return to, err
		}
		return to, nil
	} else if o.ApplySet == "" {
		return o.locateTarget(ctx, "", target)
	}
	pipelines, err := o.pipelinesOfSet(target)
	switch {
	case err != nil && o.namesCluster(), err == nil && len(pipelines) == 0:
		return none, nil
	case err != nil:
		return none, unknown(err)
	}
	var found []provenance.Destination
	for _, pipeline := range pipelines {
		target.Source.Pipelines = []string{pipeline}
		to, err := o.locateTarget(ctx, "", target)
		if err != nil {
			return to, err
		}
		if chosen := o.Overrides.CurrentContext; len(pipelines) == 1 || chosen == "" || cmp.Or(to.Context, chosen) == chosen {
			found = append(found, to)
		}
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(to provenance.Destination) bool {
		return to.Context != found[0].Context || !slices.Equal(to.Clusters, found[0].Clusters) || o.Namespace == "" && to.Namespace != found[0].Namespace
	}) {
		return none, problem.New("plugins.toml has several pipelines for the set %s, and the flags do not say which is meant", o.ApplySet).
			Hint("choose one with -p: %s", strings.Join(pipelines, ", "))
	}
	return found[0], nil
}

// pipelinesOfSet returns the pipelines in the current folder that may have applied the set: those
// that name it, or else those that name none.
func (o Options) pipelinesOfSet(target command.Options) ([]string, error) {
	s, err := source.Open(".", target.Source)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var named, unnamed []string
	for _, name := range slices.Sorted(maps.Keys(s.Manifest.Pipelines)) {
		written := s.Manifest.Pipelines[name]
		switch p, err := s.Choose(name); {
		case err != nil && written.Context != "" && (written.ApplySet == o.ApplySet || strings.Contains(written.ApplySet, "${")):
			return nil, err
		case err != nil:
		case p.ApplySet == o.ApplySet && (o.Namespace == "" || cmp.Or(p.Namespace, o.Namespace) == o.Namespace):
			named = append(named, name)
		case p.ApplySet == "" || p.ApplySet == o.ApplySet:
			unnamed = append(unnamed, name)
		}
	}
	if named == nil {
		return unnamed, nil
	}
	return named, nil
}

func (o Options) locateTarget(ctx context.Context, name string, target command.Options) (provenance.Destination, error) {
	var runtime render.Runtime
	defer runtime.Close()
	rendered, err := target.Render(ctx, &runtime, name, render.Locate)
	if rendered == nil {
		return provenance.Destination{}, err
	}
	to := rendered[0].Destination
	if err != nil && to.Context == "" && !o.namesCluster() {
		return to, unknown(err)
	}
	return to, nil
}

const errUnknown problem.Kind = "the source may name its cluster, and does not render"

func unknown(cause error) error {
	return errUnknown.New("cannot tell which cluster the source is for: %w", cause).Hint("mend it, or name the cluster with --context")
}

// LocateAll is like [Options.Locate], for each of a target's pipelines.
func (o Options) LocateAll(ctx context.Context, name string, target command.Options) ([]*command.Rendered, error) {
	var runtime render.Runtime
	defer runtime.Close()
	all, err := target.Render(ctx, &runtime, name, render.Locate)
	for _, r := range all {
		if err = nil; r.Err != nil && r.Destination.Context == "" && !o.namesCluster() {
			return nil, r.Blame(unknown(r.Err))
		}
	}
	return all, err
}
