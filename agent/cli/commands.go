// Package cli holds the commands for nodes and bundles.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/text"
)

// Commands returns the agent's commands, to be joined under one program.
func Commands() []*cli.Command { return []*cli.Command{nodeCommand(), bundleCommand()} }

// tell writes a message for the user, which may hold a plugin's or a log's words.
func tell(cmd *cli.Command, format string, args ...any) {
	fmt.Fprintln(cmd.Root().ErrWriter, text.Printable(fmt.Sprintf(format, args...)))
}

// say is like tell, for the command's result.
func say(cmd *cli.Command, format string, args ...any) {
	fmt.Fprintln(cmd.Root().Writer, text.Printable(fmt.Sprintf(format, args...)))
}

func outputFlag() cli.Flag {
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "text", Usage: "print `FORMAT`: text or json", Validator: func(format string) error {
		if format != "text" && format != "json" {
			return errors.New("the formats are text and json")
		}
		return nil
	}}
}

func printJSON(cmd *cli.Command, value any) error {
	encoder := json.NewEncoder(cmd.Root().Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func wantArguments(cmd *cli.Command, least, most int) error {
	if n := cmd.NArg(); n < least || n > most {
		return cli.Exit(fmt.Sprintf("usage: %s %s\nhint: see `%[1]s --help`", cmd.FullName(), cmd.ArgsUsage), 2)
	}
	return nil
}
