package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

func listSetsCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "list the sets in a namespace, or in a cluster",
		Description: `  bulkhead list -n shop
  bulkhead list -A`,
		Flags: append(slices.DeleteFunc(clusterFlags(), func(f cli.Flag) bool { return f.Names()[0] == "applyset" }),
			&cli.BoolFlag{Name: "all-namespaces", Aliases: []string{"A"}, Usage: "list the sets of every namespace"}),
		Action: listSets,
	}
}

func listSets(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 0 {
		return problem.New("list takes no target").Hint("choose a namespace with -n, or all with -A")
	}
	client, home, err := connectTo(cmd, provenance.Destination{})
	if err != nil {
		return err
	} else if cmd.Bool("all-namespaces") {
		home.Namespace = ""
	}
	sets, err := cluster.List(ctx, client, home.Namespace)
	if err != nil {
		return err
	}
	documents, rows := []setDocument{}, [][]string{{"SET", "OBJECTS", "REVISION", "TIME", "OUTCOME", "SOURCE", "TARGET"}}
	for _, s := range sets {
		d := setDocument{Namespace: s.Set.Namespace, Name: s.Set.Name, Targets: append([]string{}, s.Targets...), Source: s.Source, Objects: s.Objects, Error: errorText(s.Err)}
		row := []string{s.Set.String(), strconv.Itoa(s.Objects), "-", "-", "-", shortSource(s.Source), strings.Join(s.Targets, ", ")}
		if s.Err != nil {
			row[1], row[4] = "-", "unreadable"
			program.Tell(cmd, "warning: "+d.Error)
		} else if s.Revision.Number > 0 {
			d.Revision = new(newRevisionDocument(s.Revision))
			row[2], row[3], row[4] = strconv.Itoa(d.Revision.Number), d.Revision.Time.Format(time.RFC3339), string(d.Revision.Outcome)
		}
		documents, rows = append(documents, d), append(rows, row)
	}
	if cmd.String("output") == "json" {
		return program.PrintJSON(cmd.Root().Writer, map[string][]setDocument{"sets": documents})
	} else if len(sets) == 0 && home.Namespace != "" {
		program.Tell(cmd, "there is no set in namespace "+home.Namespace+"; -A lists those of all")
		return nil
	}
	return printTable(cmd.Root().Writer, rows)
}
