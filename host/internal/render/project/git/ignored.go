package git

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/folder"
)

// untracked is what git says of the files whose contents the index does not hold.
type untracked struct {
	ignored  []string // by the work tree's rules; a folder stands for all that is in it
	others   []string // a folder among these is a repository of its own
	modified []string
}

func (u *untracked) start(g git, group *errgroup.Group) {
	for into, flags := range map[*[]string][]string{
		&u.ignored:  {"--others", "--ignored", "--exclude-standard", "--directory"},
		&u.others:   {"--others", "--exclude-standard"},
		&u.modified: {"--modified"},
	} {
		group.Go(func() (err error) { *into, err = g.list(append([]string{"ls-files", "-z"}, flags...)...); return err })
	}
}

// findIgnored goes by the base's rules too. A change can edit .gitignore, or commit a file under
// the name to which CI then writes a login.
func (c *Change) findIgnored(u untracked) error {
	c.ignored, c.added = map[string]bool{}, map[string]bool{}
	candidates := slices.DeleteFunc(u.modified, func(name string) bool { return c.base[name].id != "" || c.index[name].mode == modeSubmodule })
	for _, name := range u.others {
		if strings.HasSuffix(name, "/") {
			u.ignored = append(u.ignored, name)
		} else if c.added[name] = true; c.base[name].id == "" {
			candidates = append(candidates, name)
		}
	}
	atBase, err := c.ignoredAtBase(candidates)
	for _, name := range append(u.ignored, atBase...) {
		c.ignored[path.Clean(name)] = true
	}
	return err
}

// ignoredAtBase has git judge names in a work tree that holds only the base's .gitignore files.
func (c *Change) ignoredAtBase(names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	gitDir, err := c.line("rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	rules, err := folder.Temp("")
	if err != nil {
		return nil, err
	}
	defer folder.Remove(rules)
	for name, e := range c.base {
		if path.Base(name) != ".gitignore" || e.mode == modeSubmodule || !filepath.IsLocal(name) {
			continue
		}
		contents, err := c.read(e.id)
		file := filepath.Join(rules, name)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, contents, 0o600)); err != nil {
			return nil, err
		}
	}
	check := git{c.ctx, rules}.command("--git-dir", gitDir, "--work-tree", rules, "check-ignore", "--no-index", "-z", "--stdin")
	check.Stdin = strings.NewReader("./" + strings.Join(names, "\x00./")) // so that no name is taken for a pathspec's magic
	printed, err := output(check)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 { // none is ignored
		err = nil
	}
	return splitAtNulls(printed), err
}

// ignores reports whether a path is, or lies in, something that git ignores.
func (c *Change) ignores(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if c.ignored[name] {
			return true
		}
	}
	return false
}

// Ignores reports whether git ignores a place on disk, so that the base has it as the work tree does.
func (c *Change) Ignores(place string) bool {
	name, inside := inner(c.dir, place)
	if !inside {
		return false
	} else if submodule, _ := submoduleOf(c.index, name); submodule != "" {
		sub, err := c.submodules[submodule]()
		return err == nil && sub.Ignores(place)
	}
	return c.ignores(name) && c.base[name].id == ""
}

// Unlist leaves out of both sides' listings the ignored files that choose picks. choose gets a path on
// disk, and can call held to ask whether either side has a path. Call it before [Change.Before].
func (c *Change) Unlist(choose func(place string, held func(place string) bool) bool) {
	held := func(place string) bool {
		name, inside := inner(c.dir, place)
		return inside && (c.base[name].id != "" || c.index[name].id != "" || c.added[name])
	}
	c.unlisted = map[string]bool{}
	for name := range c.ignored {
		if choose(filepath.Join(c.dir, name), held) {
			c.unlisted[name] = true
		}
	}
}

// Ignored returns the names, relative to dir, that git ignores. Outside a checkout there are none.
func Ignored(ctx context.Context, dir string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	check := git{ctx, dir}.command("check-ignore", "-z", "--stdin")
	check.Stdin = strings.NewReader("./" + strings.Join(names, "\x00./"))
	printed, _ := output(check) // it fails if there are none
	ignored := splitAtNulls(printed)
	for i, name := range ignored {
		ignored[i] = path.Clean(name)
	}
	return ignored
}

// Untracked returns those of the paths from dir at or under which git tracks nothing. Outside a repository, that is all.
func Untracked(ctx context.Context, dir string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	printed, _ := output(git{ctx, dir}.command("ls-files", "-z")) // it fails outside a repository
	tracked := map[string]bool{}
	for _, name := range splitAtNulls(printed) {
		for ; name != "." && !tracked[name]; name = path.Dir(name) {
			tracked[name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return tracked[name] })
}
