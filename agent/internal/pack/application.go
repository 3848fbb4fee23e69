// Package pack puts a project, and an application's images, into a bundle, and loads a bundle's
// images into a registry.
package pack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/images"
	"github.com/bulkhead/bulkhead/internal/text"

	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Images chooses a bundle's images: which to add to the ones that its objects name, and which to skip.
type Images struct {
	Architectures []string
	Archives      map[string][]string // further references, and the local files of each that has any
	Without       []string            // patterns
	// List, if set, is given each image, and none is gathered.
	List func(images.Image)
}

// Application renders a target, puts in the gatherer's store what that took and the images
// that its objects name, and returns the manifest. The signer may be nil.
func Application(ctx context.Context, target string, options host.Options, chosen Images, g *gather.Gatherer, signer *signature.Signer) (m bundle.Manifest, err error) {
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
	objects, unrendered := withSupposed(ctx, project, rendering)
	for _, when := range unrendered {
		g.Notify("warning: " + when + " renders only with a real cluster, so an image that only that names is not found; `apply` would refuse it")
	}
	if chosen.List != nil {
		return m, chosen.add(ctx, &m, objects, g)
	}
	usage, err := project.Usage()
	if err != nil {
		return m, err
	}
	m = bundle.Manifest{Kind: bundle.ForApplication, Pipeline: options.Pipeline, Vars: options.Vars, Revision: rendering.Revision, ClusterName: options.ClusterName, Namespace: options.Namespace}
	if m.Flags, err = flagsFromRoot(options.Flags, usage); err != nil {
		return m, err
	}
	if rendering.Origin != usage.Root { // a path of this machine means nothing on another
		m.Origin = rendering.Origin
	}
	if err = AddProject(&m, usage, g.Into); err == nil {
		err = leaveOut(ctx, &m, project.Strays(ctx), g.Into, options, objects)
	}
	if err == nil && signer != nil {
		var keys []string
		if keys, err = m.FilesWithKey(*signer, g.Into.Copy); err == nil {
			err = leaveOut(ctx, &m, keys, g.Into, options, objects)
		}
	}
	if err != nil {
		return m, err
	}

	m.Name = strings.TrimSpace(strings.TrimPrefix(path.Join(path.Base("/"+m.Origin), m.Target), "/") + " " + m.Pipeline)
	return m, chosen.add(ctx, &m, objects, g)
}

// withSupposed adds the objects of an install and of an upgrade, and names those that do not render.
func withSupposed(ctx context.Context, project *host.Project, rendering *host.Rendering) (objects []host.Object, unrendered []string) {
	objects = slices.Clone(rendering.Objects)
	for i, when := range []string{"an install", "an upgrade"} {
		if other, err := project.RenderSupposing(ctx, i+1); err == nil {
			objects = append(objects, other.Objects...)
		} else if ctx.Err() == nil {
			unrendered = append(unrendered, when)
		}
	}
	return objects, unrendered
}

// flagsFromRoot makes the flags' file paths relative to the project root, and marks those files as used.
func flagsFromRoot(flags host.Flags, usage *host.Usage) (_ host.Flags, failures error) {
	fromRoot := func(name string) string {
		absolute, err := filepath.Abs(name)
		dir, missing := filepath.EvalSymlinks(filepath.Dir(absolute))
		relative, outside := filepath.Rel(usage.Root, filepath.Join(dir, filepath.Base(absolute)))
		if name == "-" || cmp.Or(err, missing, outside) != nil || !filepath.IsLocal(relative) {
			failures = errors.Join(failures, problem.New("%s is not in the project, so the bundle cannot hold it", name).Hint("move it there, or widen the root with --root"))
			return name
		} else if _, err := os.Stat(name); err == nil {
			for above := filepath.ToSlash(relative); above != "."; above = path.Dir(above) {
				usage.Paths[above] = true
			}
		}
		return filepath.ToSlash(relative)
	}
	if path.Ext(usage.Target) != ".jsonnet" && path.Ext(usage.Target) != ".libsonnet" {
		flags.PathVariable = nil
	}
	return flags.MapPaths(fromRoot), failures
}

// add gathers the images. It refuses a pattern that skips none before it downloads any.
func (chosen Images) add(ctx context.Context, m *bundle.Manifest, objects []host.Object, g *gather.Gatherer) (failures error) {
	var finder images.Finder
	for _, object := range objects {
		finder.Add(object.JSON)
		for _, pulled := range images.AlwaysPulled(object.JSON) {
			if !slices.Contains(m.AlwaysPulled, pulled) && !images.Match(chosen.Without, pulled.Reference) {
				m.AlwaysPulled = append(m.AlwaysPulled, pulled)
			}
		}
	}
	found, archives := finder.Images(), map[string][]string{}
	for _, reference := range slices.Sorted(maps.Keys(chosen.Archives)) {
		if images.Match(chosen.Without, reference) {
			return problem.New("--image adds %s, and --skip-image leaves it out", reference).Hint("drop one of them, or narrow the pattern")
		}
		if archives[images.Normal(reference)] = append(archives[images.Normal(reference)], chosen.Archives[reference]...); !slices.ContainsFunc(found, func(i images.Image) bool { return images.Normal(i.Reference) == images.Normal(reference) }) {
			found = append(found, images.Image{Reference: reference, Object: "--image"})
		}
	}
	for _, pattern := range chosen.Without {
		if !slices.ContainsFunc(found, func(i images.Image) bool { return images.Match([]string{pattern}, i.Reference) }) {
			return problem.New("--skip-image %s matches no image", pattern).Hint("write it as the objects do, with its tag or a *; `bundle create --list-images` prints them")
		}
	}
	for _, architecture := range chosen.Architectures {
		m.Add(architecture, map[string]bundle.Artifact{})
	}
	for _, image := range found {
		if images.Match(chosen.Without, image.Reference) {
			m.LeftOut = append(m.LeftOut, image.Reference)
			continue
		} else if chosen.List != nil {
			chosen.List(image)
			continue
		}
		g.Notify("getting image " + text.OneLine(image.Reference))
		all, err := g.SignedImage(ctx, image.Reference, archives[images.Normal(image.Reference)], chosen.Architectures)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			failures = errors.Join(failures, problem.New("image %s: %w", image.Reference, err).
				Hint("%s names it; give it as --image %s=ARCHIVE, or leave it out with --skip-image", image.Object, image.Reference))
		}
		for i, artifacts := range all {
			maps.Copy(m.For(chosen.Architectures[i]), artifacts)
		}
	}
	return failures
}

// leaveOut takes files out of the project, if the same objects come without them. A chart reads every file
// in its folder, whether it uses that or not. If they cannot all go, each is tried by itself.
func leaveOut(ctx context.Context, m *bundle.Manifest, names []string, from store.Store, options host.Options, whole []host.Object) error {
	const maxTries = 32
	if len(names) == 0 {
		return nil
	}
	before := len(m.Project)
	err := tryWithout(ctx, m, names, from, options, whole)
	if len(m.Project) == before && len(names) > 1 {
		for _, name := range names[:min(len(names), maxTries)] {
			err = cmp.Or(err, tryWithout(ctx, m, []string{name}, from, options, whole))
		}
	}
	return err
}

func tryWithout(ctx context.Context, m *bundle.Manifest, names []string, from store.Store, options host.Options, whole []host.Object) (err error) {
	without := *m
	without.Project = slices.DeleteFunc(slices.Clone(m.Project), func(file bundle.File) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(file.Name+"/", name+"/") })
	})
	if options.Root, err = without.UnpackProject(from.Copy); err != nil {
		return err
	}
	defer os.RemoveAll(options.Root)
	options.Notify, options.Flags = nil, m.Flags.MapPaths(func(name string) string { return filepath.Join(options.Root, name) })
	project, err := host.Open(filepath.Join(options.Root, m.Target), options)
	if err != nil {
		return nil // the files stay
	}
	defer project.Close()
	rendering, err := project.Render(ctx)
	if err != nil {
		return nil // likewise
	}
	if rest, _ := withSupposed(ctx, project, rendering); slices.EqualFunc(rest, whole, func(a, b host.Object) bool { return bytes.Equal(a.JSON, b.JSON) }) {
		*m = without
	}
	return nil
}
