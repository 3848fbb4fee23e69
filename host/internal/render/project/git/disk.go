package git

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
)

// snapshot is a [files.Disk] of git's entries.
type snapshot map[string]*node

type node struct {
	mode     string
	children []fs.DirEntry
	contents func() ([]byte, error)
}

func newSnapshot(from entries, read func(name string, e entry) ([]byte, error)) snapshot {
	s := snapshot{".": {mode: modeFolder}}
	for name, e := range from {
		s.add(name, e.mode).contents = sync.OnceValues(func() ([]byte, error) {
			contents, err := read(name, e)
			if err != nil {
				return nil, files.Withheld.Wrap(err)
			}
			return contents, nil
		})
	}
	return s
}

func (s snapshot) add(name, mode string) *node {
	if s[name] == nil {
		n, parent := &node{mode: mode}, s.add(path.Dir(name), modeFolder)
		s[name], parent.children = n, append(parent.children, fs.FileInfoToDirEntry(n.info(name, 0)))
	}
	return s[name]
}

func (n *node) info(name string, length int) files.Info {
	return files.Info{Base: path.Base(name), Length: length, Type: map[string]fs.FileMode{modeFolder: fs.ModeDir, modeSubmodule: fs.ModeDir, modeLink: fs.ModeSymlink}[n.mode]}
}

func (s snapshot) Lstat(name string) (fs.FileInfo, error) {
	n := s[filepath.ToSlash(name)]
	if n == nil {
		return nil, fs.ErrNotExist
	} else if info := n.info(name, 0); info.IsDir() {
		return info, nil
	}
	contents, err := n.contents()
	return n.info(name, len(contents)), err
}

// A view calls the methods below only for paths that Lstat has found.

func (s snapshot) Readlink(name string) (string, error) {
	target, err := s[filepath.ToSlash(name)].contents()
	return filepath.FromSlash(string(target)), err
}

func (s snapshot) Open(name string) (io.ReadCloser, error) {
	contents, err := s[filepath.ToSlash(name)].contents()
	return io.NopCloser(bytes.NewReader(contents)), err
}

func (s snapshot) ReadDir(name string) ([]fs.DirEntry, error) {
	return merged(s[filepath.ToSlash(name)].children), nil
}

func (snapshot) Close() error { return nil }

// merged returns listings as one, sorted by name.
func merged(listings ...[]fs.DirEntry) []fs.DirEntry {
	all := slices.Concat(listings...)
	slices.SortStableFunc(all, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(all, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() })
}

// router returns the disk that answers for a slash-separated path, and the path there. opens says
// that its contents are wanted, and not just its kind and size.
type router func(name string, opens bool) (files.Disk, string, error)

// routed is the [files.Disk] for one folder of a router. The change that made it holds its resources.
type routed struct {
	route  router
	folder string
}

func ask[T any](r routed, name string, opens bool, method func(files.Disk, string) (T, error)) (answer T, err error) {
	disk, within, err := r.route(path.Join(r.folder, filepath.ToSlash(name)), opens)
	if err != nil {
		return answer, err
	}
	return method(disk, filepath.FromSlash(within))
}

func (r routed) Lstat(name string) (fs.FileInfo, error) { return ask(r, name, false, files.Disk.Lstat) }
func (r routed) Readlink(name string) (string, error) {
	return ask(r, name, false, files.Disk.Readlink)
}
func (r routed) Open(name string) (io.ReadCloser, error) { return ask(r, name, true, files.Disk.Open) }
func (r routed) ReadDir(name string) ([]fs.DirEntry, error) {
	return ask(r, name, true, files.Disk.ReadDir)
}
func (routed) Close() error { return nil }

// disks returns what [files.Project.Replace] takes, for the folders within the checkout.
func (c *Change) disks(route router) func(dir string) files.Disk {
	return func(dir string) files.Disk {
		if folder, inside := inner(c.dir, dir); inside {
			return routed{route, folder}
		}
		return nil
	}
}

// throughSubmodules routes what lies in a submodule of one side to that submodule's own router.
func (c *Change) throughSubmodules(side entries, routerOf func(*Change) router, own router) router {
	routers := map[string]func() (router, error){}
	for name, open := range c.submodules {
		routers[name] = sync.OnceValues(func() (router, error) {
			sub, err := open()
			if err != nil {
				return nil, err
			}
			return routerOf(sub), nil
		})
	}
	return func(name string, opens bool) (files.Disk, string, error) {
		submodule, within := submoduleOf(side, name)
		if submodule == "" || within == "." && !opens {
			return own(name, opens)
		}
		route, err := routers[submodule]()
		if err != nil {
			return nil, "", err
		}
		return route(within, opens)
	}
}
