package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/target"
	"github.com/bulkhead/bulkhead/host/internal/tree"
)

// OpenSource opens the options' Konfiguration on files that are in memory.
func OpenSource(ctx context.Context, source tree.Tree, options Options) (*Workspace, error) {
	return open(ctx, &Workspace{Options: options, Files: files.InMemory(source)})
}

// loadKonfiguration makes a manifest of the Konfiguration, whose source is the folder
// that was named, or all that is in memory.
func (w *Workspace) loadKonfiguration() (err error) {
	if given := w.Options.Options; given.Pipeline != "" || len(given.Vars) > 0 || given.Decrypt || given.Check(target.Manifest) != nil {
		return errors.New("a Konfiguration says itself how it is rendered\nhint: drop the flags for pipelines, variables, jsonnet and decrypting")
	}
	spec, root := w.Konfiguration.Spec, abi.SourceDir
	if w.name != "" {
		if root, err = w.Files.Locate(w.name); err != nil {
			return err
		}
	}
	// A path that starts with a slash is from the source's root too.
	inSource := func(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }
	name := inSource(spec.Path)
	if spec.IsURL() {
		name = spec.Path
	} else if name == ".." || strings.HasPrefix(name, "../") {
		return fmt.Errorf("spec.path %s leaves the source", spec.Path)
	}

	w.Target = target.Target{Path: root, Dir: root}
	step := manifest.Step{Bare: true}
	switch cmp.Or(spec.Renderer, konfiguration.Jsonnet) {
	case konfiguration.Jsonnet:
		var paths []string
		for _, dir := range spec.JsonnetPaths {
			paths = append(paths, inSource(dir))
		}
		step.Use, step.Config = "jsonnet", map[string]any{
			"path": name, "jsonnetPaths": paths, "jsonnetURLs": spec.JsonnetURLs, "variables": spec.Variables, "inject": spec.Inject, "tanka": false,
		}
	case konfiguration.Kustomize:
		w.Target.Dir = path.Join(root, name)
		step.Use, step.Config = "kustomize", map[string]any{"path": ".", "loadRestrictor": "LoadRestrictionsNone"}
	case konfiguration.Files:
		step.Files = []string{name}
	case konfiguration.Pipeline:
		return w.loadPipeline(path.Join(root, name))
	default:
		return fmt.Errorf("spec.renderer is jsonnet, kustomize, pipeline or files, not %q", spec.Renderer)
	}
	w.Manifest = &manifest.Manifest{Pipelines: map[string]manifest.Pipeline{"": {Steps: []manifest.Step{step}}}}
	w.Catalog = plugin.Beside(w.Files, w.Target.Dir)
	return nil
}

func (w *Workspace) loadPipeline(name string) (err error) {
	spec := w.Konfiguration.Spec
	if w.Target, err = target.At(w.Files, name); err != nil {
		return err
	} else if w.Target.Kind != target.Manifest {
		return fmt.Errorf("spec.path %s is %s, not a plugins.toml", spec.Path, w.Target.Kind)
	}
	if w.Manifest, w.Catalog, err = w.Target.ReadManifest(w.Files); err != nil {
		return err
	}
	w.Vars = spec.Vars
	return w.inManifest(w.Manifest.CheckGiven(spec.Vars))
}

// chooseForKonfiguration returns its pipeline, which goes where the Konfiguration says.
func (w *Workspace) chooseForKonfiguration() (manifest.Pipeline, error) {
	k := w.Konfiguration
	p, err := w.Manifest.Pipeline(k.Spec.Pipeline, w.Vars)
	if err == nil && p.Namespace != "" && k.Namespace != "" && p.Namespace != k.Namespace {
		err = fmt.Errorf("the pipeline is for the namespace %s, and the Konfiguration is in %s\nhint: make them the same", p.Namespace, k.Namespace)
	}
	p.ApplySet, p.Namespace, p.Needs = k.Name, cmp.Or(k.Namespace, p.Namespace), nil
	p.Decrypt = p.Decrypt || k.Spec.Decryption != nil
	return p, w.inManifest(err)
}

// TargetName identifies a pipeline to a set, wherever the project is. A Konfiguration is
// one target, whatever its path.
func (w *Workspace) TargetName(p manifest.Pipeline) string {
	switch {
	case w.Konfiguration != nil:
		return konfiguration.Kind.Kind + " " + w.Konfiguration.Name
	case w.Target.Kind == target.Manifest:
		return files.FromRoot(w.Target.Path) + " -p " + p.Name
	}
	return files.FromRoot(w.Target.Path)
}
