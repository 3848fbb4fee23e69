// Package cache keeps the results of steps, exactly: a result is used again only
// if the plugin would be told the very same things.
package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/store"
)

// Dir is a folder whose contents only this user can have written.
type Dir string

// Compiled returns the folder for machine code, or "" if there is no cache.
func (d Dir) Compiled() string { return d.sub("compiled") }

func (d Dir) renders() string { return d.sub("renders") }

func (d Dir) sub(name string) string {
	if d == "" {
		return ""
	}
	return filepath.Join(string(d), name)
}

const privateName = "private"

// Open returns the cache to use for a project, and creates it if need be.
//
// Whoever can write the cache can run code as the user. So it must be closed to
// others; and where it lies inside the project, which may have brought files of
// its own, only a subfolder that no checkout or archive can name is trusted.
func Open(projectRoot string) (Dir, error) {
	base, err := store.CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, privateName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := checkPrivate(dir); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	if !holds(projectRoot, dir) && !holds(projectRoot, resolved) {
		return Dir(dir), nil
	}

	marker := filepath.Join(dir, "marker")
	if file, err := os.OpenFile(marker, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // nothing was written
	} else if !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	made, err := creationMark(marker)
	if err != nil {
		return "", err
	}
	own := Dir(filepath.Join(dir, fmt.Sprint("in-project-", made)))
	for _, other := range dirs(base)[1:] { // these came from a restored cache, and will never be trusted
		if other != own {
			_ = os.RemoveAll(string(other)) // it only takes space
		}
	}
	return own, nil
}

func holds(dir, name string) bool {
	relative, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(relative)
}
