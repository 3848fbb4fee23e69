package source

import (
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/kptfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Kind is a kind of target, in words that fit a message.
type Kind string

// The kinds, in the order in which they win in a folder.
const (
	Manifest      Kind = "a plugins.toml"
	Kustomization Kind = "a kustomization"
	Jsonnet       Kind = "a jsonnet file"
	Package       Kind = "a kpt package"
	Chart         Kind = "a chart"
	Plain         Kind = "plain YAML or JSON"
)

// Target is what a path turned out to be.
type Target struct {
	Kind Kind
	Path string // the file, or the folder of a kustomization or of plain files
	Dir  string // the working folder

	hidesPipeline bool // a Kptfile beside the target has a pipeline, which is not run
}

const chartFile = "Chart.yaml"

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// KindOfFile tells a file's kind by its name.
func KindOfFile(name string) Kind {
	switch extension := strings.ToLower(path.Ext(name)); {
	case extension == ".toml":
		return Manifest
	case slices.Contains(kustomizationNames, path.Base(name)):
		return Kustomization
	case path.Base(name) == kptfile.Name:
		return Package
	case path.Base(name) == chartFile || extension == ".tgz" || strings.HasSuffix(name, ".tar.gz"):
		return Chart
	case extension == ".jsonnet" || extension == ".libsonnet":
		return Jsonnet
	}
	return Plain
}

// OpenFiles opens the project that holds a file or a folder on disk. An empty root is
// inferred.
func OpenFiles(name, root string, mounts []string) (project *files.Project, err error) {
	if root == "" {
		if root, err = files.FindRoot(name); err != nil {
			return nil, err
		}
	}
	return files.Open(root, mounts)
}

// Identify looks at a file or a folder on disk.
func Identify(project *files.Project, onDisk string) (Target, error) {
	name, err := project.Locate(onDisk)
	if err != nil {
		return Target{}, err
	}
	return At(project, name)
}

// At looks at a file or a folder in the project.
func At(project *files.Project, name string) (Target, error) {
	view, err := project.View(abi.SourceDir, files.Grant{Project: true})
	if err != nil {
		return Target{}, err
	}
	defer view.Keep()
	dir, kind, err := view.Resolve(name)
	if err != nil {
		return Target{}, err
	}
	if kind != wire.KindFolder {
		if dir, _, err = view.Resolve(path.Dir(name)); err != nil {
			return Target{}, err
		}
		return inFolder(dir, path.Base(name)), nil
	}

	entries, err := view.List(dir)
	if err != nil {
		return Target{}, err
	}
	var names, programs []string
	for _, entry := range entries {
		if entry.Kind == wire.KindFolder || strings.HasPrefix(entry.Name, ".") {
			continue
		}
		if names = append(names, entry.Name); path.Ext(entry.Name) == ".jsonnet" {
			programs = append(programs, entry.Name)
		}
	}
	isPackage, hasPipeline := slices.Contains(names, kptfile.Name), false
	if isPackage {
		data, _ := view.ReadFile(path.Join(dir, kptfile.Name), manifest.MaxSize) // the render reports an error
		hasPipeline = kptfile.HasPipeline(data)
	}
	for _, wanted := range append([]string{files.ManifestName}, kustomizationNames...) {
		if t := inFolder(dir, wanted); slices.Contains(names, wanted) {
			t.hidesPipeline = hasPipeline
			return t, nil
		}
	}
	if hasPipeline || isPackage && len(programs) == 0 {
		return inFolder(dir, kptfile.Name), nil
	} else if slices.Contains(names, "main.jsonnet") {
		return inFolder(dir, "main.jsonnet"), nil
	}
	if slices.Contains(names, chartFile) && len(programs) != 1 {
		return inFolder(dir, chartFile), nil
	}
	switch len(programs) {
	case 0:
		return Target{Kind: Plain, Path: dir, Dir: dir}, nil
	case 1:
		return inFolder(dir, programs[0]), nil
	}
	return Target{}, problem.New("%s has several jsonnet files, and no main.jsonnet", files.FromRoot(dir)).
		Hint("name one of them: %s", strings.Join(programs, ", "))
}

func inFolder(dir, name string) Target {
	t := Target{Kind: KindOfFile(name), Path: path.Join(dir, name), Dir: dir}
	if t.Kind == Kustomization || t.Kind == Package || name == chartFile {
		t.Path = dir
	}
	return t
}

// Load returns the target's manifest, and the plugins that it can use.
func (t Target) Load(project *files.Project, options Options) (*manifest.Manifest, plugin.Catalog, error) {
	if err := options.check(t.Kind); err != nil {
		return nil, plugin.Catalog{}, err
	}
	relative := files.Relative(t.Dir, t.Path)
	step := manifest.Step{Files: []string{relative}, Implicit: true}
	switch t.Kind {
	case Manifest:
		return t.ReadManifest(project)
	case Kustomization:
		step = manifest.Step{Use: "kustomize", Implicit: true, Config: options.kustomizeConfig(relative)}
	case Package:
		step = manifest.Step{Package: relative}
	case Chart:
		var err error
		if step, err = options.chart().step(project, relative, options.Stdin); err != nil {
			return nil, plugin.Catalog{}, err
		}
	case Jsonnet:
		config, err := jsonnetFlags(options.Flags).config(project, t.Dir, relative)
		if err != nil {
			return nil, plugin.Catalog{}, err
		}
		step = manifest.Step{Use: "jsonnet", Implicit: true, Config: config}
	}
	return manifest.Implicit(manifest.Pipeline{Steps: []manifest.Step{step}, Decrypt: options.Decrypt}), plugin.Beside(project, t.Dir), nil
}

// ReadManifest reads a target that is a manifest.
func (t Target) ReadManifest(project *files.Project) (*manifest.Manifest, plugin.Catalog, error) {
	data, err := project.ReadNamed(t.Dir, path.Base(t.Path), manifest.MaxSize)
	if err != nil {
		return nil, plugin.Catalog{}, err
	}
	m, err := manifest.Parse(data)
	if err != nil {
		return nil, plugin.Catalog{}, problem.Invalid.New("%s: %w", files.FromRoot(t.Path), err)
	}
	return m, plugin.Catalog{Project: project, Manifest: t.Path, Entries: m.Plugins}, nil
}
