// Package application bundles what is applied to a cluster, and loads a bundle's
// images into a registry.
package application

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bridge"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// Images chooses those of a bundle, beside the ones that its containers name.
type Images struct {
	Archives map[string]string // further references, and the local file of each that has one
	Without  []string
}

// Pack renders a target, puts in the gatherer's store what that took and the images
// that its objects name, and returns the manifest.
func Pack(ctx context.Context, target string, options host.Options, images Images, g *gather.Gatherer) (m bundle.Manifest, err error) {
	options.NoCache = true // or else what earlier renders looked at would go in too
	options.NoDecrypt = true
	project, err := host.Open(target, options)
	if err != nil {
		return m, err
	}
	defer project.Close()
	usage, err := bridge.Watch(project)
	if err != nil {
		return m, err
	}
	rendering, err := project.Render(ctx)
	if err != nil {
		return m, err
	}
	m = bundle.Manifest{Kind: bundle.ForApplication, Architecture: g.Architecture, Pipeline: options.Pipeline, Vars: options.Vars, Revision: rendering.Revision, Artifacts: map[string]bundle.Artifact{}}
	if err := m.AddProject(usage, g.Into); err != nil {
		return m, err
	}

	references := slices.Collect(maps.Keys(images.Archives))
	for _, object := range rendering.Objects {
		var value any
		_ = json.Unmarshal(object.JSON, &value) // it was rendered
		references = append(references, imagesIn(value)...)
	}
	for _, reference := range slices.Compact(slices.Sorted(slices.Values(references))) {
		if slices.Contains(images.Without, reference) {
			continue
		}
		g.Notify("getting image " + reference)
		parts, failure := g.Image(ctx, reference, images.Archives[reference])
		if m.Artifacts["image "+reference] = parts; failure != nil {
			err = errors.Join(err, fmt.Errorf("image %s: %w\nhint: give it as --image %[1]s=ARCHIVE, or leave it out with --skip-image", reference, failure))
		}
	}
	return m, err
}

// imagesIn finds containers at any depth, so also in most custom resources.
func imagesIn(value any) (references []string) {
	list, _ := value.([]any)
	for _, element := range list {
		references = append(references, imagesIn(element)...)
	}
	members, _ := value.(map[string]any)
	for key, member := range members {
		containers, _ := member.([]any)
		for _, container := range containers {
			fields, _ := container.(map[string]any)
			if image, _ := fields["image"].(string); image != "" && (key == "containers" || key == "initContainers") {
				references = append(references, image)
			}
		}
		references = append(references, imagesIn(member)...)
	}
	return references
}
