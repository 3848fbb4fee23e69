package konfiguration

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	strict "sigs.k8s.io/json"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/host/internal/render/project/kptfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Open returns what a Konfiguration says to render. root is the source's folder in project. The project is
// closed with the result, or at once if there is an error.
func (k *Konfiguration) Open(project *files.Project, root string) (*source.Source, error) {
	s := &source.Source{Files: project, Target: source.Target{Path: root, Dir: root}, Vars: k.Spec.Vars}
	orphans, _ := k.Orphans() // a policy that is not valid deletes nothing
	s.Stated = provenance.Record{Target: Kind.Kind + " " + k.Name, Origin: k.origin(), Destination: provenance.Destination{NoPrune: !k.Spec.Prune, NoDelete: orphans}}
	if k.Spec.KubeConfig != nil {
		s.Stated.Destination.KubeConfig = k.Spec.KubeConfig.SecretRef.Name
	}
	err := k.loadManifest(s)
	if err == nil {
		err = k.keepPipeline(s)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (k *Konfiguration) origin() string {
	switch spec := k.Spec; {
	case spec.SourceRef != nil:
		return spec.SourceRef.Kind + " " + cmp.Or(spec.SourceRef.Namespace, k.Namespace) + "/" + spec.SourceRef.Name
	case spec.Source != nil:
		return git.RepositoryName(spec.Source.URL)
	}
	return git.RepositoryName(k.Spec.Path)
}

// inSource reads a path of the spec. A path that starts with a slash is also relative to the source's root.
func inSource(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

func (k *Konfiguration) loadManifest(s *source.Source) (err error) {
	spec, name, step := k.Spec, inSource(k.Spec.Path), manifest.Step{Implicit: true}
	if spec.IsURL() {
		name = spec.Path
	} else if name == ".." || strings.HasPrefix(name, "../") {
		return fmt.Errorf("spec.path %s leaves the source", spec.Path)
	}
	switch cmp.Or(spec.Renderer, Jsonnet) {
	case Jsonnet:
		var paths []string
		for _, dir := range spec.JsonnetPaths {
			paths = append(paths, inSource(dir))
		}
		step.Use, step.Config = "jsonnet", map[string]any{
			"path": name, "jsonnetPaths": paths, "jsonnetURLs": spec.JsonnetURLs, "variables": spec.Variables, "inject": spec.Inject, "tanka": false,
		}
	case Kustomize:
		s.Target.Dir = path.Join(s.Target.Dir, name)
		step.Use, step.Config = "kustomize", map[string]any{"path": ".", "loadRestrictor": "LoadRestrictionsNone"}
	case Files:
		step.Files = []string{name}
	case Kpt:
		step.Package = path.Clean(strings.TrimSuffix(name, kptfile.Name))
	case Pipeline:
		if s.Target, err = source.At(s.Files, path.Join(s.Target.Dir, name)); err != nil {
			return err
		} else if s.Target.Kind != source.Manifest {
			return fmt.Errorf("spec.path %s is %s, not a plugins.toml", spec.Path, s.Target.Kind)
		}
		if s.Manifest, s.Catalog, err = s.Target.ReadManifest(s.Files); err != nil {
			return err
		}
		return s.InManifest(s.Manifest.CheckGiven(spec.Vars))
	default:
		return fmt.Errorf("spec.renderer is jsonnet, kustomize, pipeline, kpt or files, not %q", spec.Renderer)
	}
	s.Manifest, s.Catalog = manifest.Implicit(manifest.Pipeline{Steps: []manifest.Step{step}}), plugin.Beside(s.Files, s.Target.Dir)
	return nil
}

// keepPipeline drops every pipeline but the Konfiguration's, and points that one at the Konfiguration's set.
func (k *Konfiguration) keepPipeline(s *source.Source) error {
	chosen, err := s.Choose(k.Spec.Pipeline)
	if err != nil {
		return err
	} else if chosen.Namespace != "" && k.Namespace != "" && chosen.Namespace != k.Namespace {
		return s.InManifest(problem.New("the pipeline is for the namespace %s, and the Konfiguration is in %s", chosen.Namespace, k.Namespace).Hint("make them the same"))
	}
	p := s.Manifest.Pipelines[chosen.Name]
	p.ApplySet, p.Namespace, p.Needs, p.Decrypt = k.Name, cmp.Or(k.Namespace, p.Namespace), nil, p.Decrypt || k.Spec.Decryption != nil
	s.Manifest.Pipelines = map[string]manifest.Pipeline{p.Name: p}
	return nil
}

// ReadFile returns the one Konfiguration among a file's objects.
func ReadFile(name string) (*Konfiguration, error) {
	data, err := size.ReadFile(name, files.MaxFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	objects, err := object.Read(name, data)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o object.Object) bool { return o.Kind != Kind.Kind || o.ID().Group != Kind.Group })
	if len(objects) != 1 {
		return nil, fmt.Errorf("%s has %d Konfigurations, and must have one", name, len(objects))
	}
	k := new(Konfiguration)
	unknown, err := strict.UnmarshalStrict(objects[0].JSON, k)
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	} else if err == nil {
		err = k.Spec.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return k, nil
}
