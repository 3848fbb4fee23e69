// Package cli holds the commands that render and apply.
package cli

import (
	"slices"

	"github.com/urfave/cli/v3"
)

// Commands returns the host's commands, to be joined under one program.
func Commands() []*cli.Command {
	return slices.Concat(
		group("Render and apply", renderCommand(), diffCommand(), applyCommand()),
		group("Look after a set", statusCommand(), listSetsCommand(), historyCommand(), rollbackCommand(), testCommand(), deleteCommand()),
		group("Plugins and downloads", lockCommand(), pullCommand(), pluginCommand(), fnCommand(), schemaCommand(), cacheCommand()),
		group("Clusters", controllerCommand()),
	)
}

func group(heading string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = heading
		command.DisableSliceFlagSeparator = true // a comma is part of a path, or of jsonnet code
	}
	return commands
}
