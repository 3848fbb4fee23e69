package command

import (
	"context"
	"maps"

	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
)

// SplitEnvironments gives a jsonnet file a pipeline for each of its inline Tanka environments, if all are asked for.
func (o Options) SplitEnvironments(ctx context.Context, rt *render.Runtime, request render.Request) error {
	if !o.All || request.Source == nil || request.Source.Target.Kind != source.Jsonnet || o.Source.Flags.Environment != "" {
		return nil
	}
	only := request.Source.Manifest.Pipelines[""]
	with := func(key string, value any) manifest.Pipeline {
		p, step := only, only.Steps[0]
		step.Config = maps.Clone(step.Config)
		step.Config[key], p.Steps = value, nil
		p.Steps = append(p.Steps, step)
		return p
	}
	request.Pipeline, request.Purpose = with("listEnvironments", true), render.Compare
	listed, err := rt.Render(ctx, request)
	if len(listed.Items) > 0 {
		request.Source.Manifest.Pipelines = map[string]manifest.Pipeline{}
	}
	for _, item := range listed.Items {
		p := with("environment", item.Name)
		p.Name = item.Name
		request.Source.Manifest.Pipelines[p.Name] = p
	}
	return err
}
