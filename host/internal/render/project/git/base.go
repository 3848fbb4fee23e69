package git

import (
	"bytes"
	"io/fs"
	"path"
	"path/filepath"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Committed returns the disks of the base's own bytes, which nothing in the work tree affects.
func (c *Change) Committed() func(dir string) files.Disk { return c.disks(c.committed()) }

func (c *Change) committed() router {
	s := newSnapshot(c.base, func(_ string, e entry) ([]byte, error) { return c.read(e.id) })
	return c.throughSubmodules(c.base, (*Change).committed, func(name string, _ bool) (files.Disk, string, error) { return s, name, nil })
}

// Before returns the disks of the base as it is rendered. What git ignores, such as vendored
// libraries and built plugins, comes from the work tree.
func (c *Change) Before() func(dir string) files.Disk { return c.disks(c.before()) }

func (c *Change) before() router {
	sameAttributes := sync.OnceValue(c.hasSameAttributes)
	s := newSnapshot(c.base, func(name string, e entry) ([]byte, error) {
		contents, err := c.read(e.id)
		if err != nil || e.mode == modeLink {
			return contents, err
		}
		return c.asCheckedOut(name, e, contents, sameAttributes)
	})
	borrowed := map[string]bool{}
	for name := range c.ignored {
		info, err := c.folder.Lstat(filepath.FromSlash(name))
		if parent := s[path.Dir(name)]; err == nil && s[name] == nil && parent != nil && parent.mode == modeFolder {
			if borrowed[name] = true; !c.unlisted[name] {
				parent.children = append(parent.children, fs.FileInfoToDirEntry(info))
			}
		}
	}
	return c.throughSubmodules(c.base, (*Change).before, func(name string, _ bool) (files.Disk, string, error) {
		for above := name; s[above] == nil; above = path.Dir(above) {
			if borrowed[above] {
				return c.folder, name, nil
			}
		}
		return s, name, nil
	})
}

// standIns start the blobs that only stand for a file, which a filter then produces: those of Git LFS
// and of git-crypt.
var standIns = []string{"version https://git-lfs.github.com/spec/", "\x00GITCRYPT\x00"}

// asCheckedOut returns a blob as it is, with two exceptions that hide no change: a stand-in becomes its
// file, and lines end in CRLF where git gives them that on both sides.
func (c *Change) asCheckedOut(name string, e entry, blob []byte, sameAttributes func() bool) ([]byte, error) {
	filtered := func() ([]byte, error) { return c.run("cat-file", "--filters", "--path="+name, e.id) }
	for _, start := range standIns {
		if bytes.HasPrefix(blob, []byte(start)) {
			return filtered()
		}
	}
	crlf := []byte("\r\n")
	if bytes.Contains(blob, crlf) || !bytes.Contains(c.inWorkTree(name), crlf) || !sameAttributes() {
		return blob, nil
	}
	converted := bytes.ReplaceAll(blob, []byte("\n"), crlf)
	if checkedOut, err := filtered(); err == nil && bytes.Equal(checkedOut, converted) {
		return converted, nil
	}
	return blob, nil
}

// inWorkTree returns a regular file's contents, or nil.
func (c *Change) inWorkTree(name string) []byte {
	info, err := c.folder.Lstat(filepath.FromSlash(name))
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := c.folder.Open(filepath.FromSlash(name))
	if err != nil {
		return nil
	}
	defer file.Close()
	contents, _ := size.ReadAll(file, info.Size(), files.MaxFile) // the render reports a file that it cannot read
	return contents
}

// hasSameAttributes reports whether the change leaves every .gitattributes file alone.
func (c *Change) hasSameAttributes() bool {
	const pattern = ":(glob)**/.gitattributes"
	edited, err := c.list("diff", "--name-only", "-z", c.Base, "--", pattern)
	added, addedErr := c.list("ls-files", "--others", "--exclude-standard", "-z", "--", pattern)
	return err == nil && addedErr == nil && len(edited)+len(added) == 0
}
