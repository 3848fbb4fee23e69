package folder

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const tempPrefix = ".bulkhead-tmp-"

var held sync.Map // of the temporary folders in use, to their locks

// Temp makes a folder in parent, or in the system's temporary folder, and holds it until [Remove].
// It removes the others there that nobody holds, since their processes were killed.
func Temp(parent string) (string, error) {
	parent = cmp.Or(parent, os.TempDir())
	entries, _ := os.ReadDir(parent) // clearing up is best effort
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), tempPrefix) && entry.IsDir() {
			lock := lockOf(filepath.Join(parent, entry.Name()))
			if free, _ := lock.TryLock(); free {
				_ = os.RemoveAll(lock.Path())
				_ = lock.Close()
			}
		}
	}
	for {
		dir, err := os.MkdirTemp(parent, tempPrefix)
		if err != nil {
			return "", err
		}
		// Until it is locked, another process can take it for a leftover.
		lock := lockOf(dir)
		_ = lock.Lock() // where locking fails, no other process removes the folder either
		if _, err := os.Stat(dir); err == nil {
			held.Store(dir, lock)
			return dir, nil
		}
		_ = lock.Close()
	}
}

// Remove removes a folder that [Temp] has made. What it cannot remove, a later run tries again.
func Remove(dir string) {
	_ = os.RemoveAll(dir)
	if lock, found := held.LoadAndDelete(dir); found {
		_ = lock.(*flock.Flock).Close()
	}
}
