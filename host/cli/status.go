package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/text"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "show a set's objects, with their health and drift",
		ArgsUsage: "[TARGET]",
		Description: `The set is the one that --applyset names, or else that of the target's pipeline. Drift is
measured against the last apply. To compare with the source, use diff.

  bulkhead status --applyset shop -n shop`,
		Flags:  slices.Concat(clusterFlags(), targetFlags()),
		Action: showStatus,
	}
}

func showStatus(ctx context.Context, cmd *cli.Command) error {
	to, err := locateTarget(ctx, cmd)
	if err != nil {
		return err
	}
	client, set, err := connectTo(cmd, to)
	if err != nil {
		return err
	}
	status, err := cluster.Status(ctx, client, set)
	if err != nil {
		return err
	}
	if cmd.String("output") == "json" {
		return program.PrintJSON(cmd.Root().Writer, newStatusDocument(set, status))
	}

	var page strings.Builder
	table := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	for _, fact := range [][2]string{
		{"set", set.String()}, {"target", strings.Join(status.Targets, ", ")}, {"revision", status.Revision}, {"unfinished", status.Unfinished},
		{"lease", status.Holder},
	} {
		if fact[1] != "" {
			fmt.Fprintf(table, "%s:\t%s\n", fact[0], text.OneLine(fact[1]))
		}
	}
	fmt.Fprint(table, "\nOBJECT\tHEALTH\tDRIFT\tREASON\n")
	for _, o := range status.Objects {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.OneLine(o.ID.String()), o.Health.State, o.Drift, text.OneLine(o.Health.Reason))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	var trimmed strings.Builder
	for line := range strings.Lines(page.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err = fmt.Fprint(cmd.Root().Writer, trimmed.String())
	return err
}
