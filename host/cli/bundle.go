package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// bundleSource is the key, in a command's Metadata, of what its bundle was made from.
const bundleSource = "bundle"

type bundled struct{ revision, origin string }

// unpackBundle returns the target in the command's bundle, which has the path from
// the root that it had at its source, and so is the same target to a set.
func unpackBundle(ctx context.Context, cmd *cli.Command, options *host.Options) (target string, remove func(), err error) {
	if cmd.NArg() > 0 || options.Root+options.Pipeline != "" || cmd.Bool("all") || len(options.AllowFetch)+len(options.Mounts) > 0 {
		return "", nil, errors.New("a bundle has its own target, pipeline and inputs, so no others can be named")
	}
	b, err := bundle.OpenTrusted(ctx, cmd, cmd.String("bundle"))
	if err != nil {
		return "", nil, err
	}
	defer b.Close()
	if b.Kind != bundle.ForApplication {
		return "", nil, errors.New("the bundle has a node, not an application\nhint: use `bulkhead node apply --bundle`")
	}
	for name, value := range b.Vars {
		if _, given := options.Vars[name]; !given {
			options.Vars[name] = value
		}
	}
	dir, err := b.Unpack()
	options.Root, options.Pipeline, cmd.Metadata = dir, b.Pipeline, map[string]any{bundleSource: bundled{b.Revision, b.OriginName()}}
	return filepath.Join(dir, b.Target), func() { _ = os.RemoveAll(dir) }, err // it is under the folder for temporary files
}
