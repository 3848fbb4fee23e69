// Package sources holds part of this module's own source.
package sources

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Files are set by the module's top package, which must be imported.
var Files fs.FS

// Each visits the files under a folder, less its tests, in the order of their names.
func Each(under string, visit func(name string, contents []byte) error) error {
	return fs.WalkDir(Files, under, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		contents, err := fs.ReadFile(Files, name)
		if err != nil {
			return err
		}
		return visit(name, contents)
	})
}

// Copy writes those files into a folder on disk, at the same paths.
func Copy(under, to string) error {
	return Each(under, func(name string, contents []byte) error {
		name = filepath.Join(to, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		return os.WriteFile(name, contents, 0o644)
	})
}
