package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/command/review"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/terminal"
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name:      "history",
		Usage:     "list a set's revisions, print one, or compare two",
		ArgsUsage: "[TARGET] [REVISION [REVISION]]",
		Description: `The set is the one that --applyset names, or else that of the target's pipeline. The values
of Secrets are masked.

  bulkhead history --applyset shop -n shop
  bulkhead history 7
  bulkhead history 6 7`,
		Flags:  slices.Concat(clusterFlags(), targetFlags()),
		Action: showHistory,
	}
}

func showHistory(ctx context.Context, cmd *cli.Command) error {
	client, named, err := connectToSet(ctx, cmd, 2)
	if err != nil {
		return err
	}
	set, numbers := named.Set, named.revisions
	history, err := cluster.OpenHistory(ctx, client, set)
	if err != nil {
		return err
	}
	revisions := make([][]object.Object, len(numbers))
	for i, number := range numbers {
		if revisions[i], err = history.Objects(ctx, number); err != nil {
			return err
		}
	}
	stdout, asJSON := cmd.Root().Writer, cmd.String("output") == "json"
	switch len(numbers) {
	case 0:
		return listRevisions(cmd, set, history.Revisions)
	case 1:
		encode := object.PrintYAML
		if asJSON {
			encode = object.PrintList
		}
		encoded, err := encode(history.Masker.MaskObjects(revisions[0]))
		if err == nil {
			_, err = stdout.Write(encoded)
		}
		return err
	}
	labels := [2]string{fmt.Sprint("revision ", numbers[0]), fmt.Sprint("revision ", numbers[1])}
	changed, err := review.CompareLists(&history.Masker, set.Namespace, labels, revisions[0], revisions[1])
	if err != nil {
		return err
	} else if asJSON {
		return program.PrintJSON(stdout, map[string][]review.Change{"changes": changed.Changes})
	}
	_, err = fmt.Fprint(stdout, (&review.Review{Pipelines: []*review.Pipeline{changed}}).Text(terminal.StyleFor(stdout)))
	return err
}

func listRevisions(cmd *cli.Command, set inventory.Set, revisions []inventory.Revision) error {
	documents, rows := []revisionDocument{}, [][]string{{"REVISION", "TIME", "SOURCE", "BY", "OUTCOME", "CHANGES"}}
	for _, r := range revisions {
		d := newRevisionDocument(r)
		var changes []string
		if r.Restores != 0 {
			changes = append(changes, fmt.Sprint("rollback to ", r.Restores))
		} else if r.Partial {
			changes = append(changes, "only some objects")
		}
		counts := maps.Clone(r.Counts)
		for _, v := range verbs {
			if n := counts[string(v.action)]; n > 0 {
				changes = append(changes, fmt.Sprint(n, " ", v.done))
			}
			delete(counts, string(v.action))
		}
		for _, outcome := range slices.Sorted(maps.Keys(counts)) {
			changes = append(changes, fmt.Sprint(counts[outcome], " ", outcome))
		}
		documents = append(documents, d)
		rows = append(rows, []string{strconv.Itoa(r.Number), d.Time.Format(time.RFC3339), shortSource(r.Source), cmp.Or(r.By, "-"), string(r.Outcome), strings.Join(changes, ", ")})
	}
	if cmd.String("output") == "json" {
		return program.PrintJSON(cmd.Root().Writer, struct {
			Set       string             `json:"set"`
			Revisions []revisionDocument `json:"revisions"`
		}{set.String(), documents})
	} else if len(revisions) == 0 {
		program.Tell(cmd, fmt.Sprintf("set %s has no stored revision; the next apply that changes it stores one", set))
		return nil
	}
	return printTable(cmd.Root().Writer, rows)
}

// shortSource shortens the commit or the digest in a source's revision.
func shortSource(revision string) string {
	return cmp.Or(regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{28,}`).ReplaceAllString(revision, "$1"), "-")
}
