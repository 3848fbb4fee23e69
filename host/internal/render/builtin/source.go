package builtin

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	_ "github.com/bulkhead/bulkhead" // fills in package sources
	"github.com/bulkhead/bulkhead/internal/child"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/sources"
)

const modulesDir = "host/internal/render/builtin/modules"

var sourceDigest = sync.OnceValue(func() []byte {
	sum := sha256.New()
	_ = sources.Each(".", func(name string, contents []byte) error { // they are embedded
		_, err := fmt.Fprintf(sum, "%s %d\n%s", name, len(contents), contents)
		return err
	})
	return sum.Sum(nil)
})

// describeSource is for a binary that was built with no plugins in it, as by `go install`.
// The digest is then that of the sources, so that a module which has been compiled once
// is never built again.
func describeSource(name string) (Info, error) {
	info := Info{Digest: fmt.Sprintf("%x", sha256.Sum256(append([]byte(name), sourceDigest()...))), FromSource: true}
	descriptor, err := fs.ReadFile(sources.Files, "plugins/"+name+"/plugin.json")
	if err == nil {
		err = json.Unmarshal(descriptor, &info.Descriptor)
	}
	return info, err
}

// build runs the builder that `make build` runs, and returns the compressed module.
func build(ctx context.Context, name string) ([]byte, error) {
	dir, err := folder.Temp("")
	if err != nil {
		return nil, err
	}
	defer folder.Remove(dir)
	if err := errors.Join(sources.Copy(".", dir), os.MkdirAll(filepath.Join(dir, modulesDir), 0o755)); err != nil {
		return nil, err
	}
	builder := exec.CommandContext(ctx, "go", "run", "./build/plugins", name)
	builder.Dir, builder.Env = dir, append(os.Environ(), "GOFLAGS=-trimpath", "GOWORK=off", "GOOS=", "GOARCH=", "CGO_ENABLED=0")
	var output strings.Builder
	builder.Stdout, builder.Stderr = &output, &output
	if err := child.Run(builder); err != nil {
		return nil, problem.New("building the %s plugin: %s", name, strings.TrimSpace(err.Error()+"\n"+output.String())).
			Hint("this needs Go 1.26 and its modules; a binary from `make install` or a release needs neither")
	}
	return os.ReadFile(filepath.Join(dir, modulesDir, name+".zst"))
}
