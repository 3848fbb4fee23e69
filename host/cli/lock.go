package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/pinning"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/host/internal/target"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin a manifest's remote plugins in plugins.lock, and download them",
		ArgsUsage: "[TARGET]",
		Description: `A plugin that is pinned stays as it is, until its source is edited or it is updated.

Examples:
  bulkhead lock
  bulkhead lock --update policy
  bulkhead lock --check`,
		Flags: []cli.Flag{
			rootFlag(),
			&cli.StringSliceFlag{Name: "update", Usage: "pin the plugin `NAME` to what its source names now"},
			&cli.BoolFlag{Name: "update-all", Usage: "do that for every plugin"},
			&cli.BoolFlag{Name: "check", Usage: "write nothing, and fail if the lock file does not match the manifest, or a source has changed"},
			&cli.BoolFlag{Name: "offline", Usage: "with --check, do not ask the sources"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			update, all, check := cmd.StringSlice("update"), cmd.Bool("update-all"), cmd.Bool("check")
			if check && (all || len(update) > 0) || cmd.Bool("offline") && !check {
				return errors.New("--check cannot update, and --offline goes only with --check")
			}
			return withPins(cmd, func(c plugin.Catalog) ([]pinning.Change, error) {
				if check {
					return pinning.Check(ctx, c, cmd.Bool("offline"))
				}
				return pinning.Lock(ctx, c, update, all)
			})
		},
	}
}

func pullCommand() *cli.Command {
	return &cli.Command{
		Name:      "pull",
		Usage:     "download what plugins.lock pins, after which no network is needed",
		ArgsUsage: "[TARGET | oci://…@sha256:…]",
		Description: `Examples:
  bulkhead pull
  bulkhead pull oci://registry.example/acme/policy@sha256:…`,
		Flags: []cli.Flag{rootFlag()},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			reference := cmd.Args().First()
			if !strings.HasPrefix(reference, "oci://") || cmd.NArg() > 1 {
				return withPins(cmd, func(c plugin.Catalog) ([]pinning.Change, error) { return pinning.Pull(ctx, c) })
			}
			downloads, err := cache.Downloads()
			if err != nil {
				return err
			}
			if err := remote.PullPinned(ctx, downloads, reference); err != nil {
				return err
			}
			tell(cmd, "downloaded "+reference)
			return nil
		},
	}
}

func withPins(cmd *cli.Command, work func(plugin.Catalog) ([]pinning.Change, error)) error {
	if cmd.NArg() > 1 {
		return fmt.Errorf("%s takes one target, and got %d", cmd.Name, cmd.NArg())
	}
	catalog, err := openCatalog(cmp.Or(cmd.Args().First(), "."), cmd.String("root"))
	if err != nil {
		return err
	}
	defer catalog.Project.Close()
	changes, err := work(catalog)
	for _, change := range changes {
		tell(cmd, fmt.Sprintf("%-10s  %s  %s", change.Action, change.Plugin, change.Digest))
	}
	if err == nil && len(changes) == 0 {
		tell(cmd, "the manifest has no remote plugins")
	}
	return err
}

var errNoManifest = errors.New("there is no such manifest")

// openCatalog returns the plugins of a manifest. The caller closes its project.
func openCatalog(name, root string) (catalog plugin.Catalog, err error) {
	if info, err := os.Stat(name); err != nil {
		return catalog, fmt.Errorf("cannot open %s: %w", name, errors.Unwrap(err))
	} else if info.IsDir() {
		name = filepath.Join(name, files.ManifestName)
	}
	if _, err := os.Stat(name); err != nil || target.KindOfFile(name) != target.Manifest {
		return catalog, fmt.Errorf("%s: %w\nhint: name a folder that has a plugins.toml, or that file", name, errNoManifest)
	}
	project, err := target.Open(name, root, nil)
	if err != nil {
		return catalog, err
	}
	found, err := target.Identify(project, name)
	if err == nil {
		_, catalog, err = found.ReadManifest(project)
	}
	if err != nil {
		project.Close()
	}
	return catalog, err
}
