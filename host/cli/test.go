package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
)

func testCommand() *cli.Command {
	return &cli.Command{
		Name:      "test",
		Usage:     "run a set's test hooks",
		ArgsUsage: "[TARGET]",
		Description: `The hooks are those of the revision that is stored in the cluster. It exits 1 if one fails, and
shows the end of its log.

  bulkhead test --applyset shop -n shop`,
		Flags: slices.Concat([]cli.Flag{trustStoredFlag(), timeoutFlag()}, clusterFlags(), targetFlags()),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			client, named, err := connectToSet(ctx, cmd, 0)
			if err != nil {
				return err
			}
			set := named.Set
			out := newRunPrinter(newConsole(cmd), set, "")
			report, err := cluster.Test(ctx, client, set, cluster.Options{TrustStored: cmd.Bool("trust-stored"), Timeout: cmd.Duration("timeout"), Events: out.event})
			if err == nil && len(report.Changes) == 0 && !out.json { // it has said that there are none
				return nil
			}
			return out.finish(report, err)
		},
	}
}
