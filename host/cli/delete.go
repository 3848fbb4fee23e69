package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
)

func deleteCommand() *cli.Command {
	return &cli.Command{
		Name:      "delete",
		Usage:     "remove a set and its objects from a cluster",
		ArgsUsage: "[TARGET]",
		Description: `The set is the one that --applyset names, or else that of the target's pipeline. The set's own
record says what to delete, under the same rule as a prune. It never prompts.

  bulkhead delete --applyset shop -n shop --dry-run
  bulkhead delete --orphan`,
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "orphan", Usage: "let the objects go: they stay, without the set's metadata"},
			&cli.BoolFlag{Name: "dry-run", Usage: "show the plan, and write nothing"},
			&cli.BoolFlag{Name: "wait", Usage: "wait until the objects are gone"},
			allowDeletesFlag("refuse to delete more than `N` objects"),
			timeoutFlag(),
		}, clusterFlags(), targetFlags()),
		Action: deleteSet,
	}
}

func deleteSet(ctx context.Context, cmd *cli.Command) error {
	settings, err := settingsOfSet(ctx, cmd)
	if err != nil {
		return err
	}
	if k := settings.Konfiguration; k != nil && !k.Deletes && !cmd.Bool("orphan") {
		return errors.New("the Konfiguration says that its objects stay when it goes\nhint: pass --orphan to let them go; to delete them, name the set with --applyset in place of --konfiguration")
	}
	to, err := connect(cmd, settings)
	if err != nil {
		return err
	}
	out := newRunPrinter(newConsole(cmd), to.set, "")
	return out.finish(to.cluster.Delete(ctx, to.set, host.DeleteOptions{
		Orphan: cmd.Bool("orphan"), DryRun: cmd.Bool("dry-run"), Wait: cmd.Bool("wait"),
		AllowDeletes: allowedDeletes(cmd), Timeout: cmd.Duration("timeout"), Events: out.event,
	}))
}
