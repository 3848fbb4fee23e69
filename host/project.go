package host

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Project is an opened target, and one pipeline of it. It may be rendered many times,
// also at once. Its manifest is read by [Open], and all else by each render.
type Project struct {
	request render.Request
	close   func()
}

// All open projects share one runtime, so that many targets load a module no more often than one does.
var (
	shared       render.Runtime
	openProjects atomic.Int64
)

// Open finds out what a target is, and checks its manifest if it has one. A
// target is a folder with a plugins.toml, a kustomization, a jsonnet file, a chart, a
// YAML or JSON file or folder, or "-". Close the project when done with it.
func Open(name string, o Options) (*Project, error) {
	var notifying sync.Mutex
	options := command.Options{
		Source: source.Options{Root: o.Root, Vars: o.Vars, Stdin: o.Stdin, Flags: o.Flags},
		Grants: render.Grants{Policy: o.Policy, Fetch: o.AllowFetch, Decrypt: !o.NoDecrypt},
		Facts:  render.Facts{ClusterName: o.ClusterName, Namespace: o.Namespace, Node: o.Node}, NoCache: o.NoCache,
		Notify: func(text string) {
			notifying.Lock()
			defer notifying.Unlock()
			if o.Notify != nil {
				o.Notify(text)
			}
		},
	}
	if o.FixedSeed {
		options.Facts.Seed = render.FixedSeed
	}
	if o.Pipeline != "" {
		options.Source.Pipelines = []string{o.Pipeline}
	}
	request, err := options.Open(context.Background(), name)
	if err != nil {
		return nil, problem.Public(err)
	}
	if request.Pipeline, err = request.Source.Choose(o.Pipeline); err == nil && o.Input != nil {
		request.Input, err = object.Read("the input", o.Input)
	}
	if err != nil {
		request.Source.Close()
		return nil, problem.Public(err)
	}
	request.Downloads = nil // a project may stay open for long, so each render downloads anew
	openProjects.Add(1)
	return &Project{request, sync.OnceFunc(func() {
		if request.Source.Close(); openProjects.Add(-1) == 0 {
			shared.Close()
		}
	})}, nil
}

// Close releases the project. Once none is open, the sandbox's worker processes end.
func (p *Project) Close() { p.close() }

// Usage lists the files and downloads that a project's renders used, which a copy of the project needs.
type Usage struct {
	Root   string // on disk
	Target string // its path from the root
	// Paths are the files, folders and links that were found, relative to the root. The value is true if
	// the path was read, and false if only its kind and size were seen.
	Paths map[string]bool
	// Downloads are the digests that the lock file pins.
	Downloads []string
}

// Usage returns what the project's renders have used so far.
func (p *Project) Usage() (*Usage, error) {
	s := p.request.Source
	if s.Stream != nil {
		return nil, problem.Public(problem.New("the target is in no project").Hint("name its folder with --root"))
	}
	if len(s.Typed) > 0 {
		return nil, problem.Public(problem.New("%s is not pinned, so no copy of the project has it", s.Typed[0]).Hint("name it in a plugins.toml, and run `bulkhead lock`"))
	}
	pins, err := s.Catalog.Lock() // which not every render reads
	usage := &Usage{Root: s.Files.Root(), Target: files.FromRoot(s.Target.Path), Paths: map[string]bool{}}
	for name, use := range s.Files.Used() {
		usage.Paths[name] = use == files.Read
	}
	for _, pin := range pins.Plugins {
		usage.Downloads = append(usage.Downloads, string(pin.Digest))
	}
	for _, pin := range pins.Inputs {
		if !pin.Missing {
			usage.Downloads = append(usage.Downloads, string(pin.Digest))
		}
	}
	return usage, problem.Public(err)
}

// Strays returns the paths in [Usage] that git ignores, and that may have been read only because they
// lie in a chart's folder.
func (p *Project) Strays(ctx context.Context) []string { return p.request.Source.Strays(ctx) }
