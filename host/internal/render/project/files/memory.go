package files

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// InMemory returns a project that is nowhere on disk, and whose links lead nowhere on it.
func InMemory(files tree.Tree) *Project {
	return &Project{mounts: []mount{{at: abi.SourceDir, root: memory(files)}}}
}

// memory is the Disk of a tree.
type memory tree.Tree

func (m memory) info(name string) Info {
	node := m[filepath.ToSlash(name)]
	return Info{path.Base(name), map[wire.Kind]fs.FileMode{wire.KindFolder: fs.ModeDir, wire.KindLink: fs.ModeSymlink}[node.Kind], len(node.Data)}
}

func (m memory) Lstat(name string) (fs.FileInfo, error) {
	if m[filepath.ToSlash(name)] == nil {
		return nil, fs.ErrNotExist
	}
	return m.info(name), nil
}

// A view calls the methods below only for paths that Lstat has found.

func (m memory) Readlink(name string) (string, error) {
	return string(m[filepath.ToSlash(name)].Data), nil
}

func (m memory) Open(name string) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(m[filepath.ToSlash(name)].Data)), nil
}

func (m memory) ReadDir(name string) (entries []fs.DirEntry, _ error) {
	for _, child := range slices.Sorted(slices.Values(m[filepath.ToSlash(name)].Children)) {
		entries = append(entries, fs.FileInfoToDirEntry(m.info(filepath.Join(name, child))))
	}
	return entries, nil
}

func (memory) Close() error { return nil }

// Info is the [fs.FileInfo] of a file that is not on disk.
type Info struct {
	Base   string
	Type   fs.FileMode
	Length int
}

func (i Info) Name() string      { return i.Base }
func (i Info) Size() int64       { return int64(i.Length) }
func (i Info) Mode() fs.FileMode { return i.Type }
func (i Info) IsDir() bool       { return i.Type.IsDir() }
func (Info) ModTime() time.Time  { return time.Time{} }
func (Info) Sys() any            { return nil }
