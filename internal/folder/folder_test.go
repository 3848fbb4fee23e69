//go:build unix

package folder

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAStoppedHolderHoldsNobodyUpForEver(t *testing.T) {
	defer func(before time.Duration) { patience = before }(patience)
	patience = 50 * time.Millisecond
	dir := t.TempDir()
	unlock, err := Lock(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "another run") {
		t.Errorf("got %v", err)
	}
	unlock()
	if _, err := Lock(t.Context(), dir); err != nil {
		t.Error(err)
	}
}

func TestOnlyWhatNobodyHoldsIsCleared(t *testing.T) {
	parent := t.TempDir()
	inUse, err := Temp(parent)
	if err != nil {
		t.Fatal(err)
	}
	stays := map[string]bool{inUse: true, filepath.Join(parent, "other"): true, filepath.Join(parent, tempPrefix+"left"): false}
	for dir := range stays {
		if err := os.MkdirAll(filepath.Join(dir, "inner"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Temp(parent); err != nil {
		t.Fatal(err)
	}
	for dir, want := range stays {
		if _, err := os.Stat(dir); (err == nil) != want {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}
