package program

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// WantArguments refuses a command line with too few arguments, or too many.
func WantArguments(cmd *cli.Command, least, most int) error {
	if cmd.NArg() < least || cmd.NArg() > most {
		return usageError(cmd, errors.New(strings.TrimSpace("usage: "+cmd.FullName()+" "+cmd.ArgsUsage)))
	}
	return nil
}

// FormatFlag returns -o, for a command that prints text, JSON and perhaps more.
func FormatFlag(more ...string) cli.Flag {
	formats := append([]string{"text", "json"}, more...)
	listed := strings.Join(formats, ", ")
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Value: "text", Usage: "print `FORMAT`: " + listed, Validator: func(format string) error {
		if !slices.Contains(formats, format) {
			return errors.New("the formats are " + listed)
		}
		return nil
	}}
}

// Tell writes a message for the user, which may hold a plugin's or a log's words.
func Tell(cmd *cli.Command, message string) {
	fmt.Fprintln(cmd.Root().ErrWriter, text.Indented(message))
}

// PrintJSON writes a command's result for a program.
func PrintJSON(w io.Writer, document any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.WithoutInlineCommands(encoded.String(), `\u0023`))
	return err
}

// Variables reads the values of a flag that are NAME=VALUE, or NAME for an environment
// variable of that name.
func Variables(cmd *cli.Command, flag string) (map[string]string, error) {
	values := map[string]string{}
	for _, setting := range cmd.StringSlice(flag) {
		name, value, given := strings.Cut(setting, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return nil, problem.New("--%s %s: there is no environment variable of that name", flag, name).Hint("write %s=VALUE", name)
			}
		}
		values[name] = value
	}
	return values, nil
}
