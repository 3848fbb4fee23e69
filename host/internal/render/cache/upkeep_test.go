package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// plant writes small files, of which the first is the oldest.
func plant(t *testing.T, dir string, count int) {
	t.Helper()
	for i := range count {
		name := filepath.Join(dir, fmt.Sprint("old", i))
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(name, []byte("x"), 0o600), os.Chtimes(name, time.Time{}, time.Unix(int64(1e9+i), 0))); err != nil {
			t.Fatal(err)
		}
	}
}

func wantFiles(t *testing.T, dir string, count int, newest string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	if _, err := os.Stat(filepath.Join(dir, newest)); err != nil || len(entries) != count {
		t.Errorf("%s has %d files, want %d: %v", dir, len(entries), count, err)
	}
}

func TestRendersAreAddedUpOnlyWhenTheTallyCannotTell(t *testing.T) {
	const block, limit = 4 * size.KiB, 40 * size.KiB
	d := Dir(t.TempDir())
	plant(t, d.renders(), 20)
	d.Trim(t.Context(), block, limit)
	wantFiles(t, d.renders(), 9, "old19") // by the blocks that they take

	plant(t, d.renders(), 20)
	d.Trim(t.Context(), block, limit)
	wantFiles(t, d.renders(), 20, "old19") // it has not looked
	d.Trim(t.Context(), block, limit)
	wantFiles(t, d.renders(), 9, "old19")

	// The next process notices what someone else has put there.
	plant(t, d.renders(), 20)
	if err := os.Chtimes(d.tally(), time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	d.Begin()
	d.Trim(t.Context(), block, limit)
	wantFiles(t, d.renders(), 9, "old19")
}

func TestTenantsDiskIsBoundedAndTheBuiltInsStay(t *testing.T) {
	t.Setenv(store.CacheVariable, t.TempDir())
	d := Dir(t.TempDir())
	downloads, _ := store.Downloads()
	for _, dir := range []string{downloads.Dir(), d.Compiled(), d.Compiled() + sandbox.ForeignSuffix} {
		plant(t, dir, 20)
	}
	d.TrimTenants(40 * size.KiB)
	wantFiles(t, downloads.Dir(), 9, "old19")
	wantFiles(t, d.Compiled()+sandbox.ForeignSuffix, 9, "old19")
	wantFiles(t, d.Compiled(), 20, "old0")
}
