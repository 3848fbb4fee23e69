package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/folder"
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

// The tally is a file that says how much disk the renders take, so that no run has to add them up.
func (d Dir) tally() string { return d.sub("tally") }

// onDisk is the space that a file takes, in whole blocks.
func onDisk(length int64) size.Bytes { return size.Bytes((length + 4095) / 4096 * 4096) }

// Begin must be called before a process first stores anything. It removes the tally if the renders
// have changed since it was written: a run was killed, or something else has put files there.
func (d Dir) Begin() {
	tally, tallyErr := os.Stat(d.tally())
	renders, err := os.Stat(d.renders())
	if tallyErr == nil && (err != nil || renders.ModTime().After(tally.ModTime())) {
		_ = os.Remove(d.tally()) // another run may have been first
	}
}

// Trim is told what a run has stored. If the renders then pass the limit, it removes those that
// were used longest ago, and a tenth more, so that the next run need not trim.
func (d Dir) Trim(ctx context.Context, stored, limit size.Bytes) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	unlock, err := folder.Lock(ctx, string(d))
	if err != nil { // the lock's holder may be stopped, so trimming is left to the next run
		_ = os.Remove(d.tally())
		return
	}
	defer unlock()
	written, _ := os.ReadFile(d.tally())
	total, err := strconv.ParseUint(string(written), 10, 62)
	if used := size.Bytes(total) + stored; err == nil && used <= limit {
		total = uint64(used)
	} else {
		total = uint64(trimFolder(d.renders(), limit))
	}
	_ = os.WriteFile(d.tally(), strconv.AppendUint(nil, total, 10), 0o600) // without a tally, the next run measures the folder
}

// TrimTenants removes the downloads and the foreign modules that were written longest ago, until each
// folder fits the limit.
func (d Dir) TrimTenants(limit size.Bytes) {
	if downloads, err := store.Downloads(); err == nil {
		trimFolder(downloads.Dir(), limit)
	}
	if d != "" {
		trimFolder(d.Compiled()+sandbox.ForeignSuffix, limit)
	}
}

// trimFolder returns the space that the entries of a folder take afterwards. Another run may be
// at work there too, so errors are ignored.
func trimFolder(dir string, limit size.Bytes) (total size.Bytes) {
	type sized struct {
		fs.FileInfo
		size size.Bytes
	}
	var all []sized
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || strings.HasPrefix(entry.Name(), "partial-") && time.Since(info.ModTime()) > time.Hour && os.Remove(filepath.Join(dir, entry.Name())) == nil {
			continue
		}
		e := sized{info, max(onDisk(info.Size()), onDisk(1))}
		if entry.IsDir() {
			_ = addSize(&e.size, filepath.Join(dir, entry.Name()))
		}
		all, total = append(all, e), total+e.size
	}
	if total <= limit {
		return total
	}
	slices.SortFunc(all, func(a, b sized) int { return a.ModTime().Compare(b.ModTime()) })
	for _, e := range all {
		if total > limit-limit/10 && os.RemoveAll(filepath.Join(dir, e.Name())) == nil {
			total -= e.size
		}
	}
	return total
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
		err = errors.Join(err, addSize(&usage.Renders, d.renders()), addSize(&usage.Compiled, d.Compiled()), addSize(&usage.Compiled, d.Compiled()+sandbox.ForeignSuffix))
	}
	return usage, errors.Join(err, addSize(&usage.Downloads, string(store.In(base))))
}

func addSize(total *size.Bytes, dir string) error {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				*total += onDisk(info.Size())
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
			err = errors.Join(err, os.RemoveAll(d.Compiled()), os.RemoveAll(d.Compiled()+sandbox.ForeignSuffix))
		}
	}
	if downloads {
		err = errors.Join(err, store.In(base).Clear())
	}
	return err
}
