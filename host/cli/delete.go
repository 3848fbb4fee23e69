package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/internal/problem"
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
			noHooksFlag(), trustStoredFlag(), timeoutFlag(),
		}, clusterFlags(), targetFlags()),
		Action: deleteSet,
	}
}

func deleteSet(ctx context.Context, cmd *cli.Command) error {
	to, err := locateTarget(ctx, cmd)
	if err != nil {
		return err
	}
	if to.NoDelete && !cmd.Bool("orphan") {
		return problem.New("the Konfiguration says that its objects stay when it goes").Hint("pass --orphan to let them go; to delete them, name the set with --applyset in place of --konfiguration")
	}
	client, set, err := connectTo(cmd, to)
	if err != nil {
		return err
	}
	out := newRunPrinter(newConsole(cmd), set, "")
	return out.finish(cluster.Delete(ctx, client, set, cluster.DeleteOptions{
		Orphan: cmd.Bool("orphan"), DryRun: cmd.Bool("dry-run"), Wait: cmd.Bool("wait"), NoHooks: cmd.Bool("no-hooks"), TrustStored: cmd.Bool("trust-stored"),
		AllowDeletes: allowedDeletes(cmd), Timeout: cmd.Duration("timeout"), Events: out.event,
	}))
}
