package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
)

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name:      "rollback",
		Usage:     "return a set to an earlier revision",
		ArgsUsage: "[TARGET] [REVISION]",
		Description: `It applies the objects that are stored in the cluster, so it needs no source and no plugin.
The default is the last good revision before the present one. It has the guards of apply.

  bulkhead rollback --applyset shop -n shop --dry-run
  bulkhead rollback 6 --wait`,
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "dry-run", Usage: "show the plan, and write nothing"},
			&cli.BoolFlag{Name: "wait", Usage: "wait until every object is healthy, and prune only then"},
			historyFlag(), trustStoredFlag(), timeoutFlag(),
		}, guardFlags(), clusterFlags(), targetFlags()),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			client, named, err := connectToSet(ctx, cmd, 1)
			if err != nil {
				return err
			}
			out := newRunPrinter(newConsole(cmd), named.Set, "")
			options := runOptions(cmd, out)
			options.NoPrune = options.NoPrune || named.noPrune
			return out.finish(cluster.Rollback(ctx, client, named.Set, cmp.Or(named.revisions...), out.dryRun, options))
		},
	}
}
