package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// SizeVariable sets the cap on the size of the render cache.
const SizeVariable = "BULKHEAD_CACHE_SIZE"

// Cap returns the size to which the render cache is trimmed.
func Cap() (size.Bytes, error) {
	setting := os.Getenv(SizeVariable)
	if setting == "" {
		return size.GiB, nil
	}
	limit, err := size.Parse(setting)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", SizeVariable, err)
	}
	return limit, nil
}

// Trim removes the renders that were used longest ago, until the rest fit.
func (d Dir) Trim(limit size.Bytes) {
	entries, _ := os.ReadDir(d.renders()) // another run may be trimming too, so errors say nothing
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if used := size.Bytes(file.Size()); used <= limit {
			limit -= used
		} else {
			_ = os.Remove(filepath.Join(d.renders(), file.Name()))
		}
	}
}

// Usage is the disk space that the caches take.
type Usage struct {
	Renders, Compiled, Downloads size.Bytes
}

// dirs returns the caches under base, whichever project they were opened for.
func dirs(base string) []Dir {
	private := filepath.Join(base, privateName)
	found := []Dir{Dir(private)}
	inProjects, _ := fs.Glob(os.DirFS(private), "in-project-*") // the pattern is well formed
	for _, name := range inProjects {
		found = append(found, Dir(filepath.Join(private, name)))
	}
	return found
}

// Measure adds up the caches under base.
func Measure(base string) (usage Usage, err error) {
	for _, d := range dirs(base) {
		err = errors.Join(err, addSize(&usage.Renders, d.renders()), addSize(&usage.Compiled, d.Compiled()))
	}
	return usage, errors.Join(err, addSize(&usage.Downloads, string(store.In(base))))
}

func addSize(total *size.Bytes, dir string) error {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				*total += size.Bytes(info.Size())
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// Clear removes the renders under base, and the compiled modules and the
// downloads if asked. It touches nothing else there.
func Clear(base string, compiled, downloads bool) (err error) {
	for _, d := range dirs(base) {
		err = errors.Join(err, os.RemoveAll(d.renders()))
		if compiled {
			err = errors.Join(err, os.RemoveAll(d.Compiled()))
		}
	}
	if downloads {
		err = errors.Join(err, store.In(base).Clear())
	}
	return err
}
