// Precompile compiles the renderers to machine code, so that their first run on a machine is fast. Run it from the root
// of the module, after build/plugins.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/worker"
)

const dir = "host/internal/render/builtin/code"

func main() {
	log.SetFlags(0)
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return
	} else if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	stale, _ := filepath.Glob(dir + "/*.zst") // the pattern is well formed
	for _, name := range []string{"helm", "jsonnet", "kustomize"} {
		info, err := builtin.Describe(name)
		if err != nil {
			return err
		}
		file := filepath.Join(dir, builtin.CodeFile(info.Digest))
		if at := slices.Index(stale, file); at >= 0 {
			stale = slices.Delete(stale, at, at+1)
			continue
		}
		module, err := builtin.Module(ctx, name)
		if err != nil {
			return err
		}
		packed, err := worker.Pack(ctx, module, info.Digest)
		if err != nil {
			return err
		} else if err := maybe.WriteFile(file, packed, 0o644); err != nil {
			return err
		}
	}
	for _, file := range stale {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}
