// Package cli holds the commands for nodes and bundles.
package cli

import (
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/text"
)

// Commands returns the agent's commands, to be joined under one program.
func Commands() []*cli.Command {
	node, bundle := nodeCommand(), bundleCommand()
	node.Category, bundle.Category = "Clusters", "Clusters"
	return []*cli.Command{node, bundle}
}

// say writes a line of the command's result, which may hold a plugin's or a bundle's words.
func say(cmd *cli.Command, format string, args ...any) {
	fmt.Fprintln(cmd.Root().Writer, text.OneLine(fmt.Sprintf(format, args...)))
}
