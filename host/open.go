package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/target"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
	"github.com/bulkhead/bulkhead/internal/bridge"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Project is an opened target, and one pipeline of it. It may be rendered many times,
// also at once. Its manifest is read by [Open], and all else by each render.
type Project struct {
	source   *source
	pipeline manifest.Pipeline
	settings Settings
	label    string // what its messages start with
	node     bridge.Node
	closing  sync.Once
}

// source is what the projects of one target share. It has work or lone.
type source struct {
	options   Options
	work      *workspace.Workspace
	lone      *loneFile
	users     atomic.Int32
	notifying sync.Mutex
}

// loneFile is a file or a stream that has no project around it.
type loneFile struct {
	name, source string
	dir          string                 // that it is in, or that the command runs in
	read         func() ([]byte, error) // once, on the first render
}

// Settings say where a target is meant to go.
type Settings struct {
	// Target identifies what was opened, wherever the project is checked out:
	// its path from the project root, and its pipeline.
	Target string

	// Pipeline is empty unless the target is a manifest.
	Pipeline string

	// ApplySet, Namespace and Context come from the pipeline, and may be empty.
	ApplySet, Namespace, Context string
	// Destinations are the clusters that the source says it is for, such as a Tanka environment's
	// apiServer. They come from its steps, so only a [Rendering] and [Project.Destinations] have all.
	Destinations []abi.Destination
	// Konfiguration is set for one.
	Konfiguration *KonfigurationSettings
}

// KonfigurationSettings are what a Konfiguration says of its set.
type KonfigurationSettings struct {
	// Prune says that objects are pruned, and Deletes that they go with the Konfiguration.
	Prune, Deletes bool
	// KubeConfig names the Secret with the kubeconfig of its cluster, if that is another one.
	KubeConfig string
}

// Open finds out what a target is, and checks its manifest if it has one. A
// target is a folder with a plugins.toml, a kustomization, a jsonnet file, a
// YAML or JSON file or folder, or "-". Close the project when done with it.
func Open(name string, options Options) (*Project, error) {
	s, err := openSource(cmp.Or(name, "."), options)
	if err != nil {
		return nil, err
	}
	var chosen manifest.Pipeline
	if s.work != nil {
		if chosen, err = s.work.Choose(options.Pipeline); err != nil {
			s.work.Close()
			return nil, err
		}
	}
	return s.project(chosen), nil
}

// OpenAll is like [Open], and returns a project for each pipeline, after those that
// it needs. [Options.Pipeline] and [Options.Pipelines] are patterns as for [path.Match].
func OpenAll(name string, options Options) ([]*Project, error) {
	s, err := openSource(cmp.Or(name, "."), options)
	if err != nil {
		return nil, err
	} else if s.work == nil {
		return []*Project{s.project(manifest.Pipeline{})}, nil
	}
	chosen, err := s.work.ChooseAll(slices.DeleteFunc(append([]string{options.Pipeline}, options.Pipelines...), func(p string) bool { return p == "" })...)
	if err != nil {
		s.work.Close()
		return nil, err
	}
	projects := make([]*Project, len(chosen))
	for i, pipeline := range chosen {
		projects[i] = s.project(pipeline)
		projects[i].label = manifest.Label(pipeline.Name)
	}
	return projects, nil
}

// Settings returns the project's settings, without rendering it.
func (p *Project) Settings() Settings { return p.settings }

// Destinations returns the clusters that the source says it is for. It renders as little as it can.
func (p *Project) Destinations(ctx context.Context) ([]abi.Destination, error) {
	if p.source.work == nil {
		return nil, nil
	}
	return p.source.work.Destinations(ctx, p.pipeline)
}

// Needs returns the pipelines that are to be applied before the project's, whether
// it names them or one of those does.
func (p *Project) Needs() []string {
	needs := slices.Clone(p.pipeline.Needs)
	for i := 0; i < len(needs); i++ {
		for _, name := range p.source.work.Manifest.Pipelines[needs[i]].Needs {
			if !slices.Contains(needs, name) {
				needs = append(needs, name)
			}
		}
	}
	return needs
}

// Close releases the project. Once no open project needs them, the sandbox's
// worker processes end.
func (p *Project) Close() {
	p.closing.Do(func() {
		if s := p.source; s.users.Add(-1) == 0 && s.work != nil {
			s.work.Close()
		}
	})
}

func (s *source) project(pipeline manifest.Pipeline) *Project {
	s.users.Add(1)
	p := &Project{source: s, pipeline: pipeline}
	if s.lone != nil {
		p.settings.Target = s.lone.name
		return p
	}
	p.settings = Settings{
		Target: s.work.TargetName(pipeline), Pipeline: pipeline.Name,
		ApplySet: pipeline.ApplySet, Namespace: pipeline.Namespace, Context: pipeline.Context,
	}
	if k := s.work.Konfiguration; k != nil {
		orphans, _ := k.Orphans() // a policy that is not valid deletes nothing
		p.settings.Konfiguration = &KonfigurationSettings{Prune: k.Spec.Prune, Deletes: !orphans}
		if k.Spec.KubeConfig != nil {
			p.settings.Konfiguration.KubeConfig = k.Spec.KubeConfig.SecretRef.Name
		}
	}
	return p
}

func openSource(name string, options Options) (*source, error) {
	if given := options.Limits; min(given.Memory, given.Output) < 0 || given.Timeout < 0 || size.Bytes(given.Memory) > sandbox.MaxMemory {
		return nil, fmt.Errorf("a limit cannot be negative, and a module can use at most %s of memory", sandbox.MaxMemory)
	}
	s := &source{options: options}
	if options.Konfiguration != "" {
		return s, s.openKonfiguration(name)
	} else if name == "-" {
		stdin := io.NopCloser(cmp.Or[io.Reader](options.Stdin, os.Stdin))
		return s, s.openLone(name, "standard input", ".", func() (io.ReadCloser, error) { return stdin, nil })
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w\nhint: a target is a folder, a file, or - for standard input", name, errors.Unwrap(err))
	}
	if info.Mode()&os.ModeNamedPipe == 0 { // one is from a shell's <(…)
		s.work, err = workspace.Open(context.Background(), name, s.workOptions())
		if !errors.Is(err, files.ErrNoRoot) || info.IsDir() || target.KindOfFile(filepath.Base(name)) != target.Plain {
			return s, err
		}
	}
	dir := "."
	if info.Mode().IsRegular() {
		dir = filepath.Dir(name)
	}
	return s, s.openLone(filepath.Base(name), filepath.Base(name), dir, func() (io.ReadCloser, error) { return os.Open(name) })
}

func (s *source) openKonfiguration(root string) (err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return fmt.Errorf("the target of a Konfiguration is the folder that stands for its source, and %s is no folder", root)
	}
	options := s.workOptions()
	options.Root = cmp.Or(options.Root, root)
	if options.Konfiguration, err = konfiguration.ReadFile(s.options.Konfiguration); err == nil {
		s.work, err = workspace.Open(context.Background(), root, options)
	}
	return err
}

func (s *source) openLone(name, source, dir string, open func() (io.ReadCloser, error)) error {
	s.lone = &loneFile{name: name, source: source, dir: dir, read: sync.OnceValues(func() ([]byte, error) {
		r, err := open()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return size.ReadAll(r, 0, files.MaxFile)
	})}
	if s.options.Policy != "" {
		return fmt.Errorf("a policy applies to a project, and %s is in none\nhint: save it in a folder, and name that with --root", source)
	}
	return s.workOptions().Check(target.Plain)
}

func (s *source) workOptions() workspace.Options {
	o := s.options
	return workspace.Options{
		Options: target.Options{
			Pipeline: o.Pipeline, Vars: o.Vars, Decrypt: o.Decrypt,
			LoadRestrictionsNone: o.LoadRestrictionsNone, Jsonnet: target.JsonnetOptions(o.Jsonnet),
		},
		Root: o.Root, Mounts: o.Mounts, Policy: o.Policy, NoDecrypt: o.NoDecrypt, NoCache: o.NoCache,
		Limits:     sandbox.Limits{Memory: size.Bytes(o.Limits.Memory), Output: size.Bytes(o.Limits.Output), Timeout: o.Limits.Timeout},
		AllowFetch: o.AllowFetch, ClusterName: o.ClusterName, Namespace: o.Namespace, Notify: s.notify,
	}
}

func (s *source) notify(text string) {
	s.notifying.Lock()
	defer s.notifying.Unlock()
	if s.options.Notify != nil {
		s.options.Notify(text)
	}
}
