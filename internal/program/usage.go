package program

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Other is the last group of commands in the program's help.
const Other = "Other commands"

// tameHelp keeps the library from burying an error, or a result, under a page of help.
func tameHelp(cmd *cli.Command) {
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		// The library's error has no type.
		if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -"); unknown {
			return unknownFlag(cmd, name)
		}
		return usageError(cmd, err)
	}
	// Only a group gets ours. Or a target named help would not be one, and a shell would offer that word in place of files.
	if cmd.HideHelpCommand = true; len(cmd.Commands) > 0 {
		help := helpCommand(cmd.Name != "bulkhead")
		help.Category, cmd.Commands = Other, append(cmd.Commands, help)
	}
	if cmd.Action == nil {
		cmd.Action = showCommands
	}
	for _, sub := range cmd.Commands {
		tameHelp(sub)
	}
}

func showCommands(_ context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 0 {
		return unknownCommand(cmd, cmd.Args().First())
	}
	_, err := fmt.Fprint(cmd.Root().Writer, Help(cmd, Short))
	return err
}

func unknownCommand(parent *cli.Command, name string) error {
	var known []string
	for _, cmd := range parent.VisibleCommands() {
		known = append(known, cmd.Name)
	}
	return mistyped(parent, fmt.Sprintf("there is no command %q", name), parent.FullName()+" ", problem.Closest(name, known))
}

func unknownFlag(cmd *cli.Command, name string) error {
	var known []string
	for _, flag := range cmd.VisibleFlags() {
		known = append(known, flag.Names()[0])
	}
	return mistyped(cmd, "there is no flag "+"--"[:min(2, len(name))]+name, "--", problem.Closest(name, known))
}

func mistyped(cmd *cli.Command, cause, prefix, closest string) error {
	if closest == "" {
		return usageError(cmd, errors.New(cause))
	}
	return usageError(cmd, problem.New("%s", cause).Hint("did you mean `%s`?", prefix+closest))
}

func usageError(cmd *cli.Command, err error) error {
	return cli.Exit(problem.Wrap(err).Hint("see `%s --help`", cmd.FullName()), 2)
}
