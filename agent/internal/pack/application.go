// Package pack puts a project, and an application's images, into a bundle, and loads a bundle's
// images into a registry.
package pack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Images chooses those of a bundle, beside the ones that its containers name.
type Images struct {
	Archives map[string]string // further references, and the local file of each that has one
	Without  []string
}

// Application renders a target, puts in the gatherer's store what that took and the images
// that its objects name, and returns the manifest. The signer may be nil.
func Application(ctx context.Context, target string, options host.Options, images Images, g *gather.Gatherer, signer *signature.Signer) (m bundle.Manifest, err error) {
	options.NoDecrypt, options.FixedSeed = true, true
	project, err := host.Open(target, options)
	if err != nil {
		return m, err
	}
	defer project.Close()
	rendering, err := project.Render(ctx)
	if err != nil {
		return m, err
	}
	usage, err := project.Usage()
	if err != nil {
		return m, err
	}
	m = bundle.Manifest{Kind: bundle.ForApplication, Architecture: g.Architecture, Pipeline: options.Pipeline, Vars: options.Vars, Revision: rendering.Revision, Artifacts: map[string]bundle.Artifact{}}
	if rendering.Origin != usage.Root { // a path of this machine means nothing on another
		m.Origin = rendering.Origin
	}
	if err = AddProject(&m, usage, g.Into); err == nil && signer != nil {
		err = leaveOutKey(ctx, &m, *signer, g.Into, options, rendering)
	}
	if err != nil {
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
			err = errors.Join(err, problem.New("image %s: %w", reference, failure).Hint("give it as --image %s=ARCHIVE, or leave it out with --skip-image", reference))
		}
	}
	return m, err
}

// leaveOutKey takes the signing key out of the project, if the same objects come without it. A
// chart reads every file in its folder, whether it uses that or not.
func leaveOutKey(ctx context.Context, m *bundle.Manifest, signer signature.Signer, from store.Store, options host.Options, whole *host.Rendering) error {
	names, err := m.FilesWithKey(signer, from.Copy)
	if err != nil || names == nil {
		return err
	}
	without := *m
	without.Project = slices.DeleteFunc(slices.Clone(m.Project), func(file bundle.File) bool { return slices.Contains(names, file.Name) })
	if options.Root, err = without.UnpackProject(from.Copy); err != nil {
		return err
	}
	defer os.RemoveAll(options.Root)
	options.Notify = nil
	project, err := host.Open(filepath.Join(options.Root, m.Target), options)
	if err != nil {
		return nil // the key stays, so the bundle is refused
	}
	defer project.Close()
	if rest, err := project.Render(ctx); err == nil && slices.EqualFunc(rest.Objects, whole.Objects, func(a, b host.Object) bool { return bytes.Equal(a.JSON, b.JSON) }) {
		*m = without
	}
	return nil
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
