// Package tree holds fetched files in memory. Nothing that is fetched is ever
// unpacked on disk.
package tree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/size"
)

// The limits on one tree.
const (
	MaxSize    = 512 * size.MiB
	MaxEntries = 200_000
	maxName    = 1024
)

var errTooMany = fmt.Errorf("it has more than the limit of %d files and folders", MaxEntries)

// TooLarge is the error of a tree that is past a limit of size.
func TooLarge(limit size.Bytes) error {
	return fmt.Errorf("it unpacks to more than the limit of %s", limit)
}

// Tree maps paths to nodes. Its root is ".".
type Tree map[string]*Node

// Node is a file, a folder or a link.
type Node struct {
	Kind     wire.Kind
	Data     []byte   // a file's contents, or a link's target
	Children []string // not sorted
}

// New returns an empty tree.
func New() Tree { return Tree{".": {Kind: wire.KindFolder}} }

// Add adds a node, and the folders above it. A later file replaces an earlier one.
func (t Tree) Add(name string, kind wire.Kind, data []byte) error {
	if len(name) > maxName || !fs.ValidPath(name) || strings.Contains(name, "\x00") {
		return fmt.Errorf("its entry %.200q is not a path inside it", name)
	}
	if earlier := t[name]; earlier != nil {
		if earlier.Kind != kind {
			return fmt.Errorf("its entry %q is there twice, as different kinds of file", name)
		}
		earlier.Data = data
		return nil
	}
	if err := t.Add(path.Dir(name), wire.KindFolder, nil); err != nil {
		return err
	}
	if len(t) > MaxEntries {
		return errTooMany
	}
	parent := t[path.Dir(name)]
	t[name], parent.Children = &Node{Kind: kind, Data: data}, append(parent.Children, path.Base(name))
	return nil
}

// FromArchive unpacks a .tar.gz, up to a limit.
func FromArchive(packed []byte, limit size.Bytes) (Tree, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, errors.New("it is not a .tar.gz archive")
	}
	limited := &io.LimitedReader{R: unpacked, N: int64(limit)}
	t, left := New(), int64(limit)
	for archive := tar.NewReader(limited); ; {
		header, err := archive.Next()
		switch {
		case limited.N == 0:
			return nil, TooLarge(limit)
		case errors.Is(err, io.EOF):
			return t, nil
		case err != nil:
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		}
		if left -= header.Size; left < 0 {
			return nil, TooLarge(limit)
		}
		if err := t.addEntry(header, archive); err != nil {
			return nil, err
		}
	}
}

func (t Tree) addEntry(header *tar.Header, contents io.Reader) error {
	name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeDir:
		return t.Add(name, wire.KindFolder, nil)
	case tar.TypeSymlink:
		return t.Add(name, wire.KindLink, []byte(header.Linkname))
	case tar.TypeReg:
		data, err := io.ReadAll(contents)
		if err != nil {
			return fmt.Errorf("the archive is damaged: %w", err)
		}
		return t.Add(name, wire.KindFile, data)
	case tar.TypeLink:
		if same := t[path.Clean(header.Linkname)]; same != nil && same.Kind == wire.KindFile {
			return t.Add(name, wire.KindFile, same.Data)
		}
	}
	return fmt.Errorf("its entry %.200q is not a file, a folder or a link inside it", name)
}

// Pack returns the one sequence of bytes that stands for a tree. Lock files hold
// its digest, so the form must never change. For each file and link, in the order
// of their paths, it has "f" or "l", the path, a zero byte, the size in decimal, a
// zero byte, and the contents.
func (t Tree) Pack() []byte {
	var packed []byte
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if node := t[name]; node.Kind != wire.KindFolder {
			packed = append(fmt.Appendf(packed, "%c%s\x00%d\x00", node.Kind, name, len(node.Data)), node.Data...)
		}
	}
	return packed
}

// Unpack reverses [Tree.Pack].
func Unpack(packed []byte) (Tree, error) {
	t := New()
	for len(packed) > 0 {
		name, rest, _ := bytes.Cut(packed[1:], []byte{0})
		digits, rest, _ := bytes.Cut(rest, []byte{0})
		length, err := strconv.Atoi(string(digits))
		if kind := wire.Kind(packed[0]); err != nil || length < 0 || length > len(rest) || kind != wire.KindFile && kind != wire.KindLink {
			return nil, errors.New("its digest is not that of a git tree")
		}
		if err := t.Add(string(name), wire.Kind(packed[0]), rest[:length]); err != nil {
			return nil, err
		}
		packed = rest[length:]
	}
	return t, nil
}

// FromFolder reads a folder on disk, without its .git.
func FromFolder(dir string) (Tree, error) {
	t, folder, left := New(), os.DirFS(dir), MaxSize
	return t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir():
			return t.Add(name, wire.KindFolder, nil)
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(folder, name)
			return cmp.Or(err, t.Add(name, wire.KindLink, []byte(target)))
		case !entry.Type().IsRegular():
			return nil
		}
		data, err := size.ReadFile(filepath.Join(dir, name), MaxSize)
		if left -= size.Bytes(len(data)); left < 0 {
			return TooLarge(MaxSize)
		}
		return cmp.Or(err, t.Add(name, wire.KindFile, data))
	})
}
