// Package guestbuild compiles a Go package into a plugin's module.
package guestbuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// environment is read once, since Go finds its caches through HOME, which a
// program may change.
var environment = os.Environ()

// Compile builds a package, named from dir. Nothing of the machine, the folder or
// the state of version control reaches the module, so the same sources and the
// same Go give the same bytes.
func Compile(ctx context.Context, dir, pkg string) ([]byte, error) {
	temp, err := os.MkdirTemp("", "bulkhead-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)
	module := filepath.Join(temp, "plugin.wasm")

	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", module, pkg)
	build.Dir = dir
	build.Env = slices.Concat(environment, []string{"GOOS=wasip1", "GOARCH=wasm", "GOWASM=", "GOEXPERIMENT=", "CGO_ENABLED=0", "GOWORK=off"})
	output, err := build.CombinedOutput()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("go build failed in %s:\n%s", dir, strings.TrimSpace(string(output)))
	} else if err != nil {
		return nil, err
	}
	return os.ReadFile(module)
}
