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

	"github.com/bulkhead/bulkhead/internal/child"
	"github.com/bulkhead/bulkhead/internal/folder"
)

// environment is read once, since Go finds its caches through HOME, which a
// program may change.
var environment = os.Environ()

// Compile builds a package, named from dir. Nothing of the machine, the folder or
// the state of version control reaches the module, so the same sources and the
// same Go give the same bytes.
func Compile(ctx context.Context, dir, pkg string, linkerFlags ...string) ([]byte, error) {
	temp, err := folder.Temp("")
	if err != nil {
		return nil, err
	}
	defer folder.Remove(temp)
	module := filepath.Join(temp, "plugin.wasm")

	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid= "+strings.Join(linkerFlags, " "), "-o", module, pkg)
	build.Dir = dir
	build.Env = slices.Concat(environment, []string{"GOOS=wasip1", "GOARCH=wasm", "GOWASM=", "GOEXPERIMENT=", "CGO_ENABLED=0", "GOWORK=off"})
	var output strings.Builder
	build.Stdout, build.Stderr = &output, &output
	err = child.Run(build)
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return nil, fmt.Errorf("go build failed in %s:\n%s", dir, strings.TrimSpace(output.String()))
	} else if err != nil {
		return nil, err
	}
	return os.ReadFile(module)
}
