package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "show a set's objects, with their health and drift",
		ArgsUsage: "[TARGET]",
		Description: `The set is the one that --applyset names, or else that of the target's pipeline. Drift is
measured against the last apply. To compare with the source, use diff.

  bulkhead status --applyset shop -n shop
  bulkhead status --all --check`,
		Flags: slices.Concat([]cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "take every pipeline, or those that the pattern of any -p matches"},
			&cli.BoolFlag{Name: "check", Usage: "exit 1 unless every object is healthy, and none has drifted"},
		}, clusterFlags(), targetFlags()),
		Action: showStatus,
	}
}

func showStatus(ctx context.Context, cmd *cli.Command) error {
	if cmd.Bool("all") {
		return showAllStatuses(ctx, cmd)
	}
	client, named, err := connectToSet(ctx, cmd, 0)
	if err != nil {
		return err
	}
	set := named.Set
	status, err := cluster.Status(ctx, client, set)
	if err != nil {
		return err
	}
	if cmd.String("output") == "json" {
		err = program.PrintJSON(cmd.Root().Writer, newStatusDocument(set, status))
	} else {
		err = printTable(cmd.Root().Writer, statusRows(newStatusDocument(set, status), status))
	}
	return cmp.Or(err, checkStatus(cmd, set, status))
}

func showAllStatuses(ctx context.Context, cmd *cli.Command) error {
	if cmd.IsSet("applyset") {
		return problem.New("--all takes the set of each pipeline").Hint("drop --applyset")
	}
	options, err := targetOptions(cmd)
	if err != nil {
		return err
	}
	all, err := connectOptions(cmd).LocateAll(ctx, cmd.Args().First(), options)
	if err != nil {
		return err
	}
	documents, tables, failures := make([]statusDocument, len(all)), make([][][]string, len(all)), make([]error, len(all))
	command.Each(all, func(i int, r *command.Rendered) {
		var status *cluster.SetStatus
		client, set, err := connectTo(cmd, r.Destination)
		if err == nil {
			status, err = cluster.Status(ctx, client, set)
		}
		status = cmp.Or(status, new(cluster.SetStatus))
		documents[i] = newStatusDocument(set, status)
		documents[i].Pipeline, documents[i].Error = r.Pipeline, errorText(err)
		if failures[i] = r.Blame(cmp.Or(err, checkStatus(cmd, set, status))); err == nil {
			tables[i] = append(statusRows(documents[i], status), nil)
		}
	})
	if rows := slices.Concat(tables...); cmd.String("output") == "json" {
		err = program.PrintJSON(cmd.Root().Writer, map[string][]statusDocument{"pipelines": documents})
	} else if len(rows) > 0 {
		err = printTable(cmd.Root().Writer, rows[:len(rows)-1])
	}
	return cmp.Or(err, command.JoinFailures(failures, "pipelines failed"))
}

func checkStatus(cmd *cli.Command, set inventory.Set, status *cluster.SetStatus) error {
	if unsound := slices.DeleteFunc(slices.Clone(status.Objects), cluster.ObjectStatus.Sound); cmd.Bool("check") && len(unsound) > 0 {
		return fmt.Errorf("set %s: objects that are unhealthy or have drifted: %d, such as %s", set, len(unsound), unsound[0].ID)
	}
	return nil
}

func statusRows(about statusDocument, status *cluster.SetStatus) (rows [][]string) {
	for _, fact := range [][]string{
		{"pipeline:", about.Pipeline}, {"set:", about.Set}, {"target:", strings.Join(status.Targets, ", ")}, {"revision:", status.Revision},
		{"unfinished:", status.Unfinished}, {"lease:", status.Holder},
	} {
		if fact[1] != "" {
			rows = append(rows, fact)
		}
	}
	rows = append(rows, nil, []string{"OBJECT", "HEALTH", "DRIFT", "REASON"})
	drifts := [][]string{nil, {"DRIFTED", "FIELD", "CHANGED BY", "AT"}}
	for _, o := range status.Objects {
		rows = append(rows, []string{o.ID.String(), string(o.Health.State), string(o.Drift), o.Health.Reason})
		for _, d := range o.Fields {
			if d.Manager == "" {
				drifts = append(drifts, []string{o.ID.String(), d.Field, "(removed)", ""})
			} else if d.Time.IsZero() { // the server records none for a write to the scale
				drifts = append(drifts, []string{o.ID.String(), d.Field, d.Manager, ""})
			} else {
				drifts = append(drifts, []string{o.ID.String(), d.Field, d.Manager, d.Time.UTC().Format(time.RFC3339)})
			}
		}
	}
	if len(drifts) > 2 {
		rows = append(rows, drifts...)
	}
	return rows
}
