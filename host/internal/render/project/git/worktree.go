package git

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
)

var errIgnored = files.Withheld.Wrap(problem.New("git ignores it and the base does not read it, so a change may not show it").
	Hint("if it belongs to the change, add it to git; if it is no secret, name it with --allow-read"))

// After returns the disks of the work tree. What a sparse checkout leaves out comes from the index.
// What git ignores can be opened only if mayRead allows its place on disk.
func (c *Change) After(mayRead func(place string) bool) func(dir string) files.Disk {
	return c.disks(c.after(mayRead))
}

func (c *Change) after(mayRead func(place string) bool) router {
	absent := entries{}
	for name, e := range c.index {
		if e.sparse && !exists(filepath.Join(c.dir, name)) {
			absent[name] = e
		}
	}
	sparse := newSnapshot(absent, func(_ string, e entry) ([]byte, error) { return c.read(e.id) })
	folder := thinned{c.folder, c.unlisted}
	routerOf := func(sub *Change) router { return sub.after(mayRead) }
	return c.throughSubmodules(c.index, routerOf, func(name string, opens bool) (files.Disk, string, error) {
		switch place := filepath.Join(c.dir, name); {
		case sparse[name] != nil && !exists(place):
			return sparse, name, nil
		case sparse[name] != nil:
			return completed{folder, sparse}, name, nil
		case opens && !c.isPartOfChange(name) && !mayRead(place):
			return nil, "", errIgnored
		}
		return folder, name, nil
	})
}

// isPartOfChange matches a file by the exact name that git lists, since a case-insensitive file system
// has other names for an ignored file.
func (c *Change) isPartOfChange(name string) bool {
	if c.ignores(name) {
		return false
	} else if c.index[name].id != "" || c.added[name] {
		return true
	}
	info, err := c.folder.Lstat(filepath.FromSlash(name))
	return err == nil && info.IsDir()
}

// completed lists a folder of which only a part is checked out.
type completed struct {
	files.Disk
	rest snapshot
}

func (d completed) ReadDir(name string) ([]fs.DirEntry, error) {
	present, err := d.Disk.ReadDir(name)
	return merged(present, d.rest[filepath.ToSlash(name)].children), err
}

// thinned leaves some files out of its listings.
type thinned struct {
	files.Disk
	unlisted map[string]bool
}

func (d thinned) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := d.Disk.ReadDir(name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return d.unlisted[path.Join(filepath.ToSlash(name), e.Name())] }), err
}
