package host

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/target"
	"github.com/bulkhead/bulkhead/internal/bridge"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Project is an opened target. It may be rendered many times, also at once. Its
// manifest is read by [Open], and all else by each render.
type Project struct {
	options  Options
	settings Settings

	// A lone file or stream needs no project around it. It has only this.
	lone *loneFile

	files     *files.Project
	path, dir string // of the target, and of its folder
	pipeline  manifest.Pipeline
	plugins   plugin.Catalog
	engine    pipeline.Share

	arguments []string // what names the target on a command line
	allowed   []address.Address
	node      bridge.Node

	notifying sync.Mutex
}

type loneFile struct {
	source string
	read   func() ([]byte, error) // once, on the first render
}

// Settings say where a target is meant to go.
type Settings struct {
	// Target identifies what was opened, wherever the project is checked out:
	// its path from the project root, and its pipeline.
	Target string

	// ApplySet, Namespace and Context come from the pipeline, and may be empty.
	ApplySet, Namespace, Context string
}

// Open finds out what a target is, and checks its manifest if it has one. A
// target is a folder with a plugins.toml, a kustomization, a jsonnet file, a
// YAML or JSON file or folder, or "-". Close the project when done with it.
func Open(name string, options Options) (*Project, error) {
	p := &Project{options: options}
	if limits := p.limits(); min(limits.Memory, limits.Output) < 0 || limits.Timeout < 0 || limits.Memory > sandbox.MaxMemory {
		return nil, fmt.Errorf("a limit cannot be negative, and a module can use at most %s of memory", sandbox.MaxMemory)
	}
	var err error
	if p.allowed, err = address.ParsePrefixes(options.AllowFetch); err != nil {
		return nil, fmt.Errorf("--allow-fetch %w", err)
	}
	p.arguments = p.targetOptions().Arguments(name, options.Root)
	if err := p.open(cmp.Or(name, ".")); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Settings returns the project's settings, without rendering it.
func (p *Project) Settings() Settings { return p.settings }

// Close releases the project. Once no open project needs them, the sandbox's
// worker processes end.
func (p *Project) Close() {
	p.engine.Release()
	if p.files != nil {
		p.files.Close()
	}
}

func (p *Project) open(name string) error {
	if name == "-" {
		stdin := io.NopCloser(cmp.Or[io.Reader](p.options.Stdin, os.Stdin))
		return p.openLone(name, "standard input", func() (io.ReadCloser, error) { return stdin, nil })
	}
	info, err := os.Stat(name)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w\nhint: a target is a folder, a file, or - for standard input", name, errors.Unwrap(err))
	}
	if info.Mode()&os.ModeNamedPipe != 0 { // as from a shell's <(…)
		return p.openLoneFile(name)
	}
	p.files, err = target.Open(name, p.options.Root, p.options.Mounts)
	if errors.Is(err, files.ErrNoRoot) && !info.IsDir() && target.KindOfFile(filepath.Base(name)) == target.Plain {
		return p.openLoneFile(name)
	} else if err != nil {
		return err
	}
	return p.openInProject(name)
}

func (p *Project) openLoneFile(name string) error {
	return p.openLone(filepath.Base(name), filepath.Base(name), func() (io.ReadCloser, error) { return os.Open(name) })
}

func (p *Project) openLone(name, source string, open func() (io.ReadCloser, error)) error {
	p.settings.Target = name
	p.lone = &loneFile{source: source, read: sync.OnceValues(func() ([]byte, error) {
		r, err := open()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return files.ReadAll(r, 0, files.MaxFile)
	})}
	return p.targetOptions().Check(target.Plain)
}

func (p *Project) openInProject(name string) error {
	found, err := target.Identify(p.files, name)
	if err != nil {
		return err
	}
	p.path, p.dir = found.Path, found.Dir
	if p.pipeline, p.plugins, err = found.Load(p.files, p.targetOptions()); err != nil {
		return err
	}
	p.settings = Settings{
		Target:    files.FromRoot(found.Path),
		ApplySet:  p.pipeline.ApplySet,
		Namespace: p.pipeline.Namespace,
		Context:   p.pipeline.Context,
	}
	if found.Kind == target.Manifest {
		p.settings.Target += " -p " + p.pipeline.Name
	}
	return nil
}

func (p *Project) targetOptions() target.Options {
	return target.Options{Pipeline: p.options.Pipeline, LoadRestrictionsNone: p.options.LoadRestrictionsNone, Jsonnet: target.JsonnetOptions(p.options.Jsonnet)}
}

func (p *Project) limits() sandbox.Limits {
	given := p.options.Limits
	return sandbox.Limits{Memory: size.Bytes(given.Memory), Output: size.Bytes(given.Output), Timeout: given.Timeout}
}

func (p *Project) notify(text string) {
	p.notifying.Lock()
	defer p.notifying.Unlock()
	if p.options.Notify != nil {
		p.options.Notify(text)
	}
}
