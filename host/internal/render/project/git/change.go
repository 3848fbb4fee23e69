package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Change is a work tree, and the commit that it is a change to. It is safe for concurrent use.
type Change struct {
	// Name is the revision as it was given.
	Name string
	// Base is that commit. It is empty for a submodule that the change adds.
	Base string

	blobs
	folder      files.Disk
	base, index entries
	// ignored are the files and folders that git ignores, and that neither side holds.
	ignored    map[string]bool
	unlisted   map[string]bool // the ignored files that listings leave out
	added      map[string]bool // the other files that the index lacks
	submodules map[string]func() (*Change, error)
	opened     sync.Map // of the submodules' *Change
}

// Open returns the change to a revision, in the checkout that holds dir. A name that ends in "..."
// means the merge base of that revision and HEAD. Close the change when done with its disks.
func Open(ctx context.Context, dir, name string) (*Change, error) {
	top, err := topOf(ctx, dir)
	if err != nil {
		return nil, problem.Wrap(err).Hint("a revision needs git, and a project that is in a checkout")
	}
	g := git{ctx, top}
	const hint = "a shallow clone may lack it; fetch it, or check out with the whole history"
	other, forked := strings.CutSuffix(strings.Replace(name, "...HEAD", "...", 1), "...")
	commit, err := g.line("rev-parse", "--verify", "--quiet", "--end-of-options", other+"^{commit}")
	if err != nil {
		return nil, problem.New("the repository has no revision %q", other).Hint(hint)
	}
	if forked {
		if commit, err = g.line("merge-base", commit, "HEAD"); err != nil {
			return nil, problem.New("%s and HEAD have no commit in common", other).Hint(hint)
		}
	}
	c, err := open(g, commit)
	if err == nil {
		c.Name = name
	}
	return c, err
}

// topOf returns the top of the checkout in which a revision's name is meant. For a folder in a
// submodule that is the project around it, unless the command is run inside the submodule.
func topOf(ctx context.Context, dir string) (string, error) {
	top, err := git{ctx, dir}.line("rev-parse", "--show-toplevel")
	current, _ := os.Getwd() // with no current folder, the command is in no submodule
	current, _ = filepath.EvalSymlinks(current)
	for err == nil {
		if _, inside := inner(top, current); inside {
			break
		}
		var outer string
		if outer, err = (git{ctx, top}).line("rev-parse", "--show-superproject-working-tree"); outer == "" {
			break
		}
		top = outer
	}
	return filepath.FromSlash(top), err
}

// inner returns the slash-separated way from a folder on disk to a place, if that is within it.
func inner(dir, place string) (string, bool) {
	relative, err := filepath.Rel(dir, place)
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

func open(g git, commit string) (_ *Change, err error) {
	c := &Change{Base: commit, blobs: blobs{git: g}, submodules: map[string]func() (*Change, error){}}
	var listed untracked
	var group errgroup.Group
	if commit != "" {
		group.Go(func() (err error) { c.base, err = g.tree(commit); return err })
	}
	group.Go(func() (err error) { c.index, err = g.index(); return err })
	listed.start(g, &group)
	if err = group.Wait(); err == nil {
		err = c.findIgnored(listed)
	}
	if err == nil {
		c.folder, err = files.OpenFolder(g.dir)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	for _, side := range []entries{c.base, c.index} {
		for name, e := range side {
			if e.mode == modeSubmodule {
				c.submodules[name] = sync.OnceValues(func() (*Change, error) { return c.openSubmodule(name) })
			}
		}
	}
	return c, nil
}

func (c *Change) openSubmodule(name string) (*Change, error) {
	refuse := func(cause, hint string) (*Change, error) {
		return nil, files.Withheld.Wrap(problem.New("the submodule %s %s", name, cause).Hint("%s", hint))
	}
	const update = "run `git submodule update --init --recursive`"
	g, before, now := git{c.ctx, filepath.Join(c.dir, name)}, "", c.index[name]
	if c.base[name].mode == modeSubmodule {
		before = c.base[name].id
	}
	switch head := Head(c.ctx, g.dir); {
	case head == "" && now.mode != modeSubmodule:
		return refuse("has been removed, so its files at the base cannot be read", "review a target that does not use it, or clone it into that folder again")
	case head == "":
		return refuse("is not checked out", update)
	case now.mode == modeSubmodule && now.id != before && now.id != head:
		return refuse(fmt.Sprintf("is checked out at %.12s, and the change names %.12s", head, now.id), update)
	}
	sub, err := open(g, before)
	if err != nil {
		return refuse(fmt.Sprintf("cannot be read at the base: %v", err), "fetch its commit "+before)
	}
	c.opened.Store(sub, nil)
	return sub, nil
}

// submoduleOf returns the submodule that is, or holds, a path on one side, and the path within it.
func submoduleOf(side entries, name string) (submodule, within string) {
	for above := name; above != "."; above = path.Dir(above) {
		if side[above].mode == modeSubmodule {
			return above, files.Relative(above, name)
		}
	}
	return "", ""
}

// Files returns the places on disk of all that the change adds, edits or removes.
func (c *Change) Files() ([]string, error) {
	names, err := c.list("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", c.Base, "--")
	names = slices.AppendSeq(names, maps.Keys(c.added))
	for i, name := range names {
		names[i] = filepath.Join(c.dir, name)
	}
	return names, err
}

// Close ends the processes, and releases the folders.
func (c *Change) Close() error {
	c.close()
	err := c.folder.Close()
	for sub := range c.opened.Range {
		err = errors.Join(err, sub.(*Change).Close())
	}
	return err
}
