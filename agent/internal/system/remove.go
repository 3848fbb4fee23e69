package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// MountsUnder returns the mount points beneath a folder, parents first. The mount
// table is the only way to know: a bind mount has its parent's device number.
func MountsUnder(dir string) (points []string, err error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	for _, mount := range mounts {
		if mount.Mountpoint != dir {
			points = append(points, mount.Mountpoint)
		}
	}
	slices.Sort(points)
	return points, err
}

// Empty removes all that a folder holds. It unmounts what is mounted beneath it,
// and if any of that fails, it deletes nothing.
func Empty(dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	points, err := MountsUnder(dir)
	if err != nil {
		return err
	}
	for _, point := range points {
		_ = Isolate(point) // one that is hidden under another cannot be reached, and fails below
	}
	var failure error
	for _, point := range slices.Backward(points) {
		if err := Unmount(point); err != nil && failure == nil {
			failure = err
		}
	}
	if points, err = MountsUnder(dir); err != nil {
		return err
	} else if len(points) > 0 {
		return problem.New("cannot unmount %s (%v), so nothing under %s is deleted", points[len(points)-1], failure, dir).Hint("end what uses it (`fuser -vm` shows that), and run this again")
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// IsEmpty reports whether a folder holds nothing, or does not exist.
func IsEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir) // what is not there holds nothing
	return len(entries) == 0 || len(entries) == 1 && entries[0].Name() == "lost+found"
}

// Exists reports whether a path leads somewhere.
func Exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// Read returns a small file's text without surrounding space, or "" if it cannot be read.
func Read(name string) string {
	data, _ := os.ReadFile(name) // a kernel that lacks it has nothing to say
	return strings.TrimSpace(string(data))
}
