package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/pinning"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/host/internal/target"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

func lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin a target's remote plugins and inputs in plugins.lock, and download them",
		ArgsUsage: "[TARGET]",
		Description: `Runs every pipeline of the target, to find the bases, files and charts that it fetches.
What is pinned stays as it is, until its source is edited or it is updated.

Examples:
  bulkhead lock
  bulkhead lock overlays/prod
  bulkhead lock --update policy --update https://charts.example.com
  bulkhead lock --check`,
		Flags: append(slices.DeleteFunc(targetFlags(), func(flag cli.Flag) bool {
			return slices.Contains([]string{"pipeline", "no-cache", "konfiguration"}, flag.Names()[0])
		}),
			&cli.StringSliceFlag{Name: "update", Usage: "pin anew the plugin of a `NAME`, or the inputs under a URL"},
			&cli.BoolFlag{Name: "update-all", Usage: "pin everything anew"},
			&cli.BoolFlag{Name: "check", Usage: "fail if the lock file does not match the target, or a source has changed, and leave it as it is"},
			&cli.BoolFlag{Name: "offline", Usage: "with --check, do not ask the sources"},
		),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			update, all, check := cmd.StringSlice("update"), cmd.Bool("update-all"), cmd.Bool("check")
			if check && (all || len(update) > 0) || cmd.Bool("offline") && !check {
				return errors.New("--check cannot update, and --offline goes only with --check")
			}
			return withPins(ctx, cmd, func(t *pinning.Target) ([]pinning.Change, error) {
				if check {
					return t.Check(ctx, cmd.Bool("offline"))
				}
				return t.Lock(ctx, update, all)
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
  bulkhead pull --base origin/main --policy ci/policy.toml
  bulkhead pull oci://registry.example/acme/policy@sha256:…`,
		Flags: []cli.Flag{
			rootFlag(), policyFlag(),
			&cli.StringFlag{Name: "base", Usage: "also download what the git revision `REV` pins"},
			allowReadFlag(),
			// A hint may name the target with these.
			&cli.StringSliceFlag{Name: "jpath", Aliases: []string{"J"}, Hidden: true}, &cli.StringFlag{Name: "load-restrictor", Hidden: true},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			reference := cmd.Args().First()
			if !strings.HasPrefix(reference, "oci://") || cmd.NArg() > 1 {
				return pull(ctx, cmd)
			}
			downloads, err := cache.Downloads()
			if err != nil {
				return err
			}
			if err := remote.PullPinned(ctx, downloads, reference); err != nil {
				return err
			}
			program.Tell(cmd, "downloaded "+reference)
			return nil
		},
	}
}

// pull downloads for the checkout, and with --base for that revision too. The target
// need be in only one of them.
func pull(ctx context.Context, cmd *cli.Command) error {
	work := func(t *pinning.Target) ([]pinning.Change, error) { return t.Pull(ctx) }
	if cmd.String("base") == "" {
		return withPins(ctx, cmd, work)
	}
	options, err := workspaceOptions(cmd)
	if err != nil {
		return err
	}
	change, err := workspace.OpenChange(ctx, cmp.Or(cmd.Args().First(), "."), options)
	if err != nil {
		return err
	}
	defer change.Close()
	for _, side := range slices.Backward(change.Sides()) {
		if err := changePins(cmd, side, work); err != nil {
			return err
		}
	}
	return nil
}

func withPins(ctx context.Context, cmd *cli.Command, work func(*pinning.Target) ([]pinning.Change, error)) error {
	options, err := workspaceOptions(cmd)
	if err != nil {
		return err
	}
	w, err := workspace.Open(ctx, cmp.Or(cmd.Args().First(), "."), options)
	if err != nil {
		return err
	}
	defer w.Close()
	return changePins(cmd, w, work)
}

func changePins(cmd *cli.Command, w *workspace.Workspace, work func(*pinning.Target) ([]pinning.Change, error)) error {
	t, err := pinning.Load(w)
	if err != nil {
		return err
	}
	t.Namespaces = savedNamespaces(cmd)

	changes, err := work(t)
	for _, change := range changes {
		program.Tell(cmd, fmt.Sprintf("%-10s  %s  %s", change.Action, text.OneLine(change.Name), cmp.Or(change.Digest, "no such file")))
	}
	if err == nil && len(changes) == 0 {
		program.Tell(cmd, "the target has no remote plugins or inputs")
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
