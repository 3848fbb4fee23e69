// Package testenv gives tests real modules, projects on disk, and renders of them.
package testenv

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/internal/guestbuild"
)

// Root returns the root of the checkout.
func Root() string { return root }

// A test starts in its package's folder.
var root = func() string {
	dir, _ := os.Getwd() // without one, no file is found
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// CacheDir is a BULKHEAD_CACHE_DIR that tests share, apart from the user's own,
// so that each module is compiled once and not by every test.
var CacheDir = func() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "bulkhead-tests")
}()

// Variables are those that every script needs. The home folder that testscript gives is
// under /, where root would create it, and then keep other users' tests from reading it.
func Variables() []string {
	return []string{"BULKHEAD_CACHE_DIR=" + CacheDir, "CHECKOUT=" + Root(), "HOME=" + filepath.Join(CacheDir, "home")}
}

var builds sync.Map

// Plugin builds the Go package in a folder of the checkout for wasip1, once,
// and returns the module.
func Plugin(t testing.TB, dir string) []byte {
	t.Helper()
	build, _ := builds.LoadOrStore(dir, sync.OnceValues(func() ([]byte, error) {
		return guestbuild.Compile(context.Background(), filepath.Join(Root(), dir), ".")
	}))
	module, err := build.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// Write makes files under a folder. Contents that start with "-> " make a
// symbolic link.
func Write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, contents := range files {
		name = filepath.Join(dir, filepath.FromSlash(name))
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil {
			err = os.RemoveAll(name)
		}
		if target, isLink := strings.CutPrefix(contents, "-> "); err == nil && isLink {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(contents), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// OwnCache gives a test a cache with no renders in it, and the shared compiled
// modules, and returns its folder of renders.
func OwnCache(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "private")
	compiled := filepath.Join(CacheDir, "private", "compiled")
	for _, folder := range []string{dir, compiled} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	Write(t, dir, map[string]string{"compiled": "-> " + compiled})
	t.Setenv("BULKHEAD_CACHE_DIR", filepath.Dir(dir))
	return filepath.Join(dir, "renders")
}

// HasRaceDetector reports whether the tests were built with -race.
func HasRaceDetector() bool {
	info, _ := debug.ReadBuildInfo() // a test has it
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
