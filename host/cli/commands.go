// Package cli holds the commands that render and apply.
package cli

import "github.com/urfave/cli/v3"

// Commands returns the host's commands, to be joined under one program.
func Commands() []*cli.Command {
	commands := []*cli.Command{
		renderCommand(),
		diffCommand(),
		applyCommand(),
		statusCommand(),
		listSetsCommand(),
		historyCommand(),
		rollbackCommand(),
		testCommand(),
		deleteCommand(),
		fnCommand(),
		lockCommand(),
		pullCommand(),
		pluginCommand(),
		controllerCommand(),
		schemaCommand(),
		cacheCommand(),
	}
	for _, command := range commands {
		command.DisableSliceFlagSeparator = true // a comma is part of a path, or of jsonnet code
	}
	return commands
}
