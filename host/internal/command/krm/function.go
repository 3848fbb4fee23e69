package krm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// task is a function, ready to run.
type task struct {
	source  source.Source
	request render.Request
	runtime render.Runtime
	name    string // what marks its output

	// foreign is set for a plugin that may have been written for kpt, and so is
	// shown the package's own configuration, and may choose its output's files.
	foreign bool

	// unsure is set where nothing says whether the plugin transforms, or only generates.
	unsure  bool
	scratch string // a folder to remove
}

func (t *task) close() {
	if t.runtime.Close(); t.source.Files != nil {
		t.source.Close()
	}
	folder.Remove(t.scratch)
}

// prepare finds the function's files from the package's folder.
func (t *task) prepare(f render.Function, pluginConfig []byte, dir, root string) (err error) {
	manifestPath := inPackage(dir, cmp.Or(f.Manifest, files.ManifestName))
	if f.Plugin != "" {
		if f.Pipeline != "" || len(f.Vars) > 0 {
			return errors.New("a function runs one plugin or one pipeline, not both")
		}
		return t.preparePlugin(f, pluginConfig, dir, root, manifestPath)
	}
	if f.Role != "" || f.Read != nil || pluginConfig != nil {
		return problem.New("role, read and config apply to one plugin, and none is named").Hint("for a pipeline, set them in its steps")
	}
	if _, err := os.Stat(manifestPath); err != nil {
		return problem.New("no plugin is named, and there is no %s", manifestPath).Hint("name a plugin; or a plugins.toml, with --manifest; or the package's folder, with --dir")
	}
	s, err := source.Open(manifestPath, source.Options{Root: root, Vars: f.Vars})
	if err != nil {
		return err
	} else if t.source = *s; s.Target.Kind != source.Manifest {
		return fmt.Errorf("%s is %s, not a plugins.toml", manifestPath, s.Target.Kind)
	}
	t.request.Pipeline, err = s.Choose(f.Pipeline)
	t.name = t.request.Pipeline.Name
	return err
}

func (t *task) preparePlugin(f render.Function, config []byte, dir, root, manifestPath string) (err error) {
	t.source.Files, err = source.OpenFiles(dir, root, nil)
	if errors.Is(err, files.ErrNoRoot) && !plugin.IsName(f.Plugin) && f.Read == nil {
		// It reads no file, so an empty project does as well.
		if t.scratch, err = folder.Temp(""); err == nil {
			t.source.Files, err = files.Open(t.scratch, nil)
		}
	}
	if err != nil {
		return err
	}
	if t.source.Target.Dir, err = t.source.Files.Locate(cmp.Or(t.scratch, dir)); err != nil {
		return err
	}

	catalog := plugin.Beside(t.source.Files, t.source.Target.Dir)
	typed := f.Plugin
	if _, err := os.Stat(manifestPath); err == nil && (plugin.IsName(typed) || plugin.IsBuiltIn(typed)) {
		found, err := source.Identify(t.source.Files, manifestPath)
		if err == nil {
			_, catalog, err = found.ReadManifest(t.source.Files)
		}
		if err != nil {
			return err
		}
	} else if _, err := os.Stat(inPackage(dir, typed)); err == nil && !plugin.IsName(typed) {
		typed = inPackage(dir, typed)
	}
	p, err := catalog.Named(typed)
	if err != nil {
		return err
	}

	catalog.Command = t.source.Command
	t.source.Catalog, t.source.Arguments = catalog, []string{dir}
	t.source.Catalog.Extra = p
	step, seesLocal := f.Step(p, config)
	step.Facts = []string{abi.FactClusterName, abi.FactNamespaces} // the command line gives them, or nothing does
	t.request.Pipeline.Steps, t.name, t.foreign = []manifest.Step{step}, p.Module.Name, seesLocal
	t.unsure = f.Role == "" && step.Role == abi.RoleTransform && p.Descriptor.Role != abi.RoleTransform
	return nil
}

func inPackage(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// generates reports whether any step is a generator.
func (t *task) generates() bool {
	return slices.ContainsFunc(t.request.Pipeline.Steps, func(step manifest.Step) bool {
		if step.Use == "" || step.Role != "" {
			return step.Use == "" || step.Role == abi.RoleGenerate || step.Role == abi.RoleExpand
		}
		p, err := t.source.Catalog.Find(step.Use) // the render reports the error
		return err == nil && (p.Descriptor.Role == abi.RoleGenerate || p.Descriptor.Role == abi.RoleExpand)
	})
}
