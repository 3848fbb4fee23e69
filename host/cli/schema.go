package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command/author"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name: "schema", Usage: "print a JSON Schema, for an editor", ArgsUsage: "[FILE]",
		Description: "FILE is plugins.toml, which is the default; policy; plugin.json; or agent.json.\n\n  bulkhead schema plugins.toml > plugins.schema.json",
		Action: func(_ context.Context, cmd *cli.Command) error {
			if err := program.WantArguments(cmd, 0, 1); err != nil {
				return err
			}
			name := cmp.Or(cmd.Args().First(), "plugins.toml")
			if author.Schemas[name] == nil {
				return problem.New("there is no schema for %q", name).Hint("name one of %s", strings.Join(slices.Sorted(maps.Keys(author.Schemas)), ", "))
			}
			schema, err := author.Schema(name)
			if err == nil {
				_, err = fmt.Fprintf(cmd.Root().Writer, "%s\n", schema)
			}
			return err
		},
	}
}
