// Package testenv gives tests real modules, projects on disk, and renders of them.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Root returns the root of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// CacheDir is a BULKHEAD_CACHE_DIR that tests share, apart from the user's own,
// so that each module is compiled once and not by every test.
var CacheDir = func() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "bulkhead-tests")
}()

var builds sync.Map

// Plugin builds the Go package in a folder of the checkout for wasip1, once,
// and returns the module.
func Plugin(t testing.TB, dir string) []byte {
	t.Helper()
	build, _ := builds.LoadOrStore(dir, sync.OnceValues(func() ([]byte, error) {
		module := filepath.Join(t.TempDir(), "plugin.wasm")
		cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", module, "./"+dir)
		cmd.Dir, cmd.Env = Root(), append(environment, "GOOS=wasip1", "GOARCH=wasm")
		if output, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building %s: %w\n%s", dir, err, output)
		}
		return os.ReadFile(module)
	}))
	module, err := build.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// environment is read before any test moves HOME, and Go's caches with it.
var environment = slices.Clip(os.Environ())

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
