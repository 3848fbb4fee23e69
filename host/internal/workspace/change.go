package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/revision"
	"github.com/bulkhead/bulkhead/host/internal/target"
)

// Change is a target at the base, which is trusted, and in the work tree, which is not. A side is
// nil where the target is not there.
//
// The head may read a file that git ignores only if the base has read it, so render the base first.
type Change struct {
	Base, Head *Workspace
	// Commit is the base.
	Commit string

	git    *revision.Change
	before *files.Project // the base's files, also where it lacks the target
	named  []string       // the places that flags or the base's steps name
}

// OpenChange opens both sides of a target, of which one must exist. Of the policy only the limits hold
// at the base, so that both sides find each other's results in the cache.
func OpenChange(ctx context.Context, name string, options Options) (_ *Change, err error) {
	c := new(Change)
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.before, err = openFiles(name, options); err != nil {
		return nil, err
	}
	if c.git, err = revision.Open(ctx, c.before.Root(), options.Base); err != nil {
		return nil, err
	}
	c.Commit = c.git.Base
	c.before.Replace(c.git.Before())
	base := &Workspace{Options: options, name: name, Files: c.before, change: c.git, atBase: true}
	var baseErr, headErr error
	c.Base, baseErr = open(ctx, base)
	c.findNamed(options)

	now, err := openFiles(name, options)
	if err != nil {
		return nil, err
	}
	now.Replace(c.git.After(c.mayRead))
	c.Head, headErr = open(ctx, &Workspace{Options: options, name: name, Files: now, change: c.git})

	_, withheld := errors.AsType[files.Withheld](baseErr)
	switch {
	case headErr != nil && (c.Base == nil || !errors.Is(headErr, ErrNoTarget)):
		return nil, headErr
	case c.Head != nil && c.git.Ignores(now.OnDisk(c.Head.Target.Path)):
		return nil, fmt.Errorf("git ignores %s, so no revision has it to compare with\nhint: name the source that it is made from, or add it to git", files.FromRoot(c.Head.Target.Path))
	case baseErr == nil, errors.Is(baseErr, ErrNoTarget):
	case withheld || c.Head.Target.Kind != target.Manifest || base.Target.Kind == target.Manifest: // or else the base was no target yet
		return nil, fmt.Errorf("at %s: %w", options.Base, baseErr)
	}
	return c, nil
}

// Sides returns those that exist, the head first.
func (c *Change) Sides() []*Workspace {
	return slices.DeleteFunc([]*Workspace{c.Head, c.Base}, func(w *Workspace) bool { return w == nil })
}

// Close releases both sides.
func (c *Change) Close() {
	for _, side := range c.Sides() {
		side.Close()
	}
	if c.before != nil {
		c.before.Close()
	}
	if c.git != nil {
		_ = c.git.Close() // nothing was written
	}
}

// AddsManifest reports whether the change puts a manifest where the base has another kind of target.
func (c *Change) AddsManifest() bool {
	return c.Head != nil && c.Base != nil && c.Head.Target.Kind == target.Manifest && c.Base.Target.Kind != target.Manifest
}

// Ignored returns the files that git ignores and that the head has read, by their paths from the root.
// The base has them as they are now, so no change to them shows.
func (c *Change) Ignored() (ignored []string) {
	if c.Head == nil {
		return nil
	}
	used := c.Head.Files.Used()
	for _, name := range slices.Sorted(maps.Keys(used)) {
		if place := filepath.Join(c.Head.Files.Root(), name); used[name] == files.Read && c.git.Ignores(place) {
			if info, err := os.Stat(place); err == nil && !info.IsDir() {
				ignored = append(ignored, name)
			}
		}
	}
	return ignored
}
