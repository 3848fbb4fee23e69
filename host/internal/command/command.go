// Package command turns a user's options for a target into requests to render it. Its subpackages do
// the work behind the other commands.
package command

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/release"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Options say how to open and render a target. They come from flags or from package host.
type Options struct {
	Source source.Options
	// Konfiguration is the path of a file that holds a Konfiguration. The target is then the folder that
	// stands for its source.
	Konfiguration string
	// Bundle, if set, holds the target. It must have been verified.
	Bundle *bundle.Bundle
	// All takes every pipeline that one of Source.Pipelines matches, or every pipeline if that list is empty.
	All bool

	Grants render.Grants
	Facts  render.Facts
	// Place, if set, renders each pipeline for its set in a cluster.
	Place   *release.Place
	Follow  *render.Follow
	NoCache bool
	Trace   bool
	Notify  func(string)
}

// Pipeline returns the name of the one pipeline that is chosen, or "".
func (o Options) Pipeline() string {
	if o.Bundle != nil {
		return o.Bundle.Pipeline
	}
	return cmp.Or(o.Source.Pipelines...)
}

// Open opens a target, and returns a request that lacks only its pipeline. The caller closes its source.
func (o Options) Open(ctx context.Context, name string) (render.Request, error) {
	var s *source.Source
	var err error
	switch name = cmp.Or(name, "."); {
	case o.Bundle != nil:
		o.Facts.ClusterName, o.Facts.Namespace = cmp.Or(o.Facts.ClusterName, o.Bundle.ClusterName), cmp.Or(o.Facts.Namespace, o.Bundle.Namespace)
		s, err = o.openBundle()
	case o.Konfiguration != "":
		s, err = o.openKonfiguration(name)
	default:
		s, err = source.Open(name, o.Source)
	}
	if err != nil {
		return render.Request{}, err
	}
	if s.Overrides != "" && o.Notify != nil {
		o.Notify(s.Overrides)
	}
	request, err := o.Request(ctx, s)
	if err != nil {
		s.Close()
	}
	return request, err
}

// Request returns a request for a source that is open already, without a pipeline.
func (o Options) Request(ctx context.Context, s *source.Source) (render.Request, error) {
	trust, err := render.User(ctx, s, o.Grants, o.Notify)
	return render.Request{Source: s, Trust: trust, Follow: o.Follow, Facts: o.Facts, NoCache: o.NoCache, Trace: o.Trace, Notify: o.Notify, Downloads: new(remote.Memo)}, err
}

// Change is a target before and after a change, as two requests without a pipeline. The Source of
// one of them is nil if the target is not there.
type Change struct {
	*source.Change
	Before, After render.Request
}

// OpenChange opens a target at a git revision and in the work tree. Neither side decrypts, and both have the same random values.
func (o Options) OpenChange(ctx context.Context, name, base string) (*Change, error) {
	sides, err := source.OpenChange(ctx, cmp.Or(name, "."), base, o.Source)
	if err != nil {
		return nil, err
	}
	o.Grants.Decrypt, o.Facts.Seed = false, render.FixedSeed
	after, err := o.Request(ctx, sides.Sides()[0])
	if err != nil {
		sides.Close()
		return nil, err
	}
	before := after
	after.Source, after.Purpose = sides.Head, render.Print
	before.Source, before.Purpose, before.Trust = sides.Base, render.Compare, after.Trust.ForBase()
	return &Change{sides, before, after}, nil
}

func (o Options) openKonfiguration(dir string) (*source.Source, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the target of a Konfiguration is the folder that stands for its source, and %s is not a folder", dir)
	} else if o.Source.Adjusts() {
		return nil, problem.New("a Konfiguration says itself how it is rendered").Hint("drop the flags for pipelines, variables, jsonnet and decrypting")
	}
	k, err := konfiguration.ReadFile(o.Konfiguration)
	if err != nil {
		return nil, err
	}
	project, err := files.Open(cmp.Or(o.Source.Root, dir), o.Source.Mounts)
	if err != nil {
		return nil, err
	}
	root, err := project.Locate(dir)
	if err != nil {
		project.Close()
		return nil, err
	}
	return k.Open(project, root)
}

// openBundle gives the target the path from the root that it had where the bundle was made, so that
// it is the same target to a set.
func (o Options) openBundle() (*source.Source, error) {
	b, options := o.Bundle, o.Source
	if b.Kind != bundle.ForApplication {
		return nil, problem.New("the bundle has a node, not an application").Hint("use `bulkhead node apply --bundle`")
	}
	dir, err := b.Unpack()
	if err != nil {
		return nil, err
	}
	options.Root, options.Vars = dir, map[string]string{}
	options.Flags = options.Flags.Over(b.Flags.MapPaths(func(name string) string { return filepath.Join(dir, name) }))
	maps.Copy(options.Vars, b.Vars)
	maps.Copy(options.Vars, o.Source.Vars)
	s, err := source.Open(filepath.Join(dir, b.Target), options)
	if err != nil {
		folder.Remove(dir)
		return nil, err
	}
	s.OnClose(func() { folder.Remove(dir) })
	s.NoGit, s.Stated.Origin, s.Stated.Revision = true, b.OriginName(), b.Revision
	return s, nil
}
