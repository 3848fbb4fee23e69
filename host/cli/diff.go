package cli

import (
	"context"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show what apply would change and prune",
		ArgsUsage: "[TARGET]",
		Description: `It makes the same plan as apply, and writes nothing. The values of Secrets are masked.
It exits 0 if there is nothing to do, 1 if there is, and 2 on an error or if apply would refuse.`,
		Flags: slices.Concat(planFlags(), clusterFlags(), targetFlags()),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			switch differs, err := diff(ctx, cmd); {
			case err != nil:
				return cli.Exit(err, 2)
			case differs:
				return cli.Exit("", 1)
			}
			return nil
		},
	}
}

func diff(ctx context.Context, cmd *cli.Command) (differs bool, err error) {
	rendering, cluster, set, err := renderForCluster(ctx, cmd)
	if err != nil {
		return false, err
	}
	out := newRunPrinter(cmd, set, true)
	out.diff = true
	options := planOptions(cmd, out)
	options.Diff = true
	report, err := cluster.Plan(ctx, set, rendering, options)
	if err := out.finish(report, err); err != nil {
		return false, err
	}
	return slices.ContainsFunc(report.Changes, func(c host.Change) bool { return changesCluster(c.Action) }), nil
}
