package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Change is a target at the base, which is trusted, and in the work tree, which is not. A side is
// nil where the target is not there.
//
// The head may read a file that git ignores only if the base has read it, so render the base first.
type Change struct {
	Base, Head *Source
	// Commit is the base.
	Commit string

	git         *git.Change
	before, now *files.Project // set even for a side that lacks the target
	named       []string       // the places that flags or the base's steps name
}

// OpenChange opens a target at a git revision and in the work tree. It must exist in one of them.
func OpenChange(ctx context.Context, name, revision string, options Options) (_ *Change, err error) {
	present := name // the change may have removed the target
	for _, err := os.Stat(present); err != nil && present != filepath.Dir(present); _, err = os.Stat(present) {
		present = filepath.Dir(present)
	}
	c := new(Change)
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.before, err = OpenFiles(present, options.Root, options.Mounts); err != nil {
		return nil, err
	}
	if c.git, err = git.Open(ctx, c.before.Root(), revision); err != nil {
		return nil, err
	}
	c.Commit = c.git.Base
	c.git.Unlist(func(place string, held func(string) bool) bool {
		return isBesideChart(place, held) && !slices.ContainsFunc(options.AllowRead, func(name string) bool {
			allowed, err := files.RealPath(name)
			return err == nil && (files.Within(filepath.ToSlash(allowed), filepath.ToSlash(place)) || files.Within(filepath.ToSlash(place), filepath.ToSlash(allowed)))
		})
	})
	c.before.Replace(c.git.Before())
	base := &Source{Files: c.before, Base: revision, change: c.git}
	var baseErr, headErr error
	c.Base, baseErr = load(base, name, options)
	c.findNamed(options)

	if c.now, err = OpenFiles(present, options.Root, options.Mounts); err != nil {
		return nil, err
	}
	c.now.Replace(c.git.After(c.mayRead))
	c.Head, headErr = load(&Source{Files: c.now, change: c.git}, name, options)
	switch {
	case headErr != nil && (c.Base == nil || !errors.Is(headErr, ErrNoTarget)):
		return nil, headErr
	case c.Head != nil && c.git.Ignores(c.now.OnDisk(c.Head.Target.Path)):
		return nil, problem.New("git ignores %s, so no revision has it to compare with", files.FromRoot(c.Head.Target.Path)).
			Hint("name the source that it is made from, or add it to git")
	case baseErr == nil, errors.Is(baseErr, ErrNoTarget):
	case errors.Is(baseErr, files.Withheld) || c.Head.Target.Kind != Manifest || base.Target.Kind == Manifest: // or else the base was no target yet
		return nil, fmt.Errorf("at %s: %w", revision, baseErr)
	}
	return c, nil
}

// Sides returns the sides that exist, the head first.
func (c *Change) Sides() []*Source {
	return slices.DeleteFunc([]*Source{c.Head, c.Base}, func(w *Source) bool { return w == nil })
}

// Close releases both sides.
func (c *Change) Close() {
	for _, side := range c.Sides() {
		side.Close()
	}
	for _, project := range []*files.Project{c.before, c.now} {
		if project != nil {
			project.Close()
		}
	}
	if c.git != nil {
		_ = c.git.Close() // nothing was written
	}
}

// AddsManifest reports whether the change puts a manifest where the base has another kind of target.
func (c *Change) AddsManifest() bool {
	return c.Head != nil && c.Base != nil && c.Head.Target.Kind == Manifest && c.Base.Target.Kind != Manifest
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

// Files returns the paths from the root of all that the change adds, edits or removes.
func (c *Change) Files() (names []string, _ error) {
	places, err := c.git.Files()
	for _, place := range places {
		if name, err := filepath.Rel(c.now.Root(), place); err == nil && filepath.IsLocal(name) {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names, err
}
