package program

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

const (
	helpWidth = 100
	// fewFlags are all shown. Of more, --help shows those that are in no group, and a line for each group.
	fewFlags = 12
)

func init() {
	cli.HelpPrinter = func(w io.Writer, _ string, data any) { fmt.Fprint(w, Help(data.(*cli.Command), Short)) }
}

// Grouped puts flags into a group of the help.
func Grouped(group string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		flag.(cli.CategorizableFlag).SetCategory(group)
	}
	return flags
}

// Detail says how much the help has of each group of flags.
type Detail int

// The details.
const (
	Short Detail = iota // one line
	Named               // every flag's name
	Full
)

// Group is some of a command's flags. The first has no name.
type Group struct {
	Name  string
	Flags []cli.Flag
}

// Groups returns a command's, in the order in which it lists them.
func Groups(cmd *cli.Command) []Group {
	groups := []Group{{}}
	flags := slices.DeleteFunc(cmd.VisibleFlags(), func(flag cli.Flag) bool { return flag.Names()[0] == "help" })
	for _, flag := range flags {
		name := flag.(cli.CategorizableFlag).GetCategory()
		if len(flags) <= fewFlags {
			name = ""
		}
		at := slices.IndexFunc(groups, func(g Group) bool { return g.Name == name })
		if at < 0 {
			at, groups = len(groups), append(groups, Group{Name: name})
		}
		groups[at].Flags = append(groups[at].Flags, flag)
	}
	return groups
}

// Help returns a command's. The indented lines of its description are examples, and come first.
func Help(cmd *cli.Command, detail Detail) string {
	var examples, about []string
	for line := range strings.SplitSeq(cmd.Description, "\n") {
		if strings.HasPrefix(line, "  ") {
			examples = append(examples, line)
		} else {
			about = append(about, line)
		}
	}
	parts := []string{wrap("", strings.TrimSpace(cmd.FullName()+" "+cmd.ArgsUsage)+": "+cmd.Usage)}
	add := func(heading, body string) {
		if body != "" {
			parts = append(parts, heading+body)
		}
	}
	add("Examples:\n", strings.Join(examples, "\n"))
	add("", wrap("", strings.Join(about, " ")))
	commands := map[string][][2]string{}
	var headings []string
	for _, sub := range cmd.VisibleCommands() {
		if commands[sub.Category] == nil {
			headings = append(headings, sub.Category)
		}
		commands[sub.Category] = append(commands[sub.Category], [2]string{sub.Name, sub.Usage})
	}
	for _, heading := range headings {
		add(cmp.Or(heading, "Commands")+":\n", columns(commands[heading], len("controller")))
	}

	var folded [][2]string
	for _, group := range Groups(cmd) {
		if group.Name == "" || detail == Full {
			add(cmp.Or(group.Name, "Flags")+":\n", group.Table())
		} else {
			folded = append(folded, [2]string{group.Name, group.names(detail)})
		}
	}
	add(fmt.Sprintf("More flags, which `bulkhead help %s` explains:\n", strings.TrimPrefix(cmd.FullName(), "bulkhead ")), columns(folded, 0))
	return strings.Join(parts, "\n\n") + "\n"
}

// Table returns a line or more for each flag.
func (g Group) Table() string {
	var rows [][2]string
	for _, flag := range g.Flags {
		forms, usage, _ := strings.Cut(flag.String(), "\t")
		forms, _, _ = strings.Cut(forms, " [ ") // that it can be repeated
		written, _, _ := strings.Cut(forms, ", ")
		if names := flag.Names(); len(names[len(names)-1]) == 1 && len(names) > 1 {
			written = "-" + names[len(names)-1] + ", " + written
		}
		rows = append(rows, [2]string{written, usage})
	}
	return columns(rows, 0)
}

func (g Group) names(detail Detail) (list string) {
	const room = helpWidth - widestColumn - len("    , and 10 more")
	for i, flag := range g.Flags {
		name := "--" + flag.Names()[0]
		if detail == Short && i > 0 && len(list+name) > room {
			return fmt.Sprintf("%sand %d more", list, len(g.Flags)-i)
		}
		list += name + ", "
	}
	return strings.TrimSuffix(list, ", ")
}

const widestColumn = 30

// columns puts a first cell that is too wide on a line of its own.
func columns(rows [][2]string, width int) string {
	for _, row := range rows {
		if len(row[0]) <= widestColumn {
			width = max(width, len(row[0]))
		}
	}
	var lines []string
	for _, row := range rows {
		if len(row[0]) > width {
			lines, row[0] = append(lines, "  "+row[0]), ""
		}
		lines = append(lines, wrap(fmt.Sprintf("  %-*s  ", width, row[0]), row[1]))
	}
	return strings.Join(lines, "\n")
}

// wrap returns a start and a text, with further lines indented as far as the start.
func wrap(start, text string) (wrapped string) {
	line := start
	for word := range strings.FieldsSeq(text) {
		if len(line+word) > helpWidth && len(line) > len(start) {
			wrapped, line = wrapped+strings.TrimRight(line, " ")+"\n", strings.Repeat(" ", len(start))
		}
		line += word + " "
	}
	return wrapped + strings.TrimRight(line, " ")
}

// helpCommand shows all the flags of one of its parent's commands.
func helpCommand(hidden bool) *cli.Command {
	return &cli.Command{
		Name: "help", Aliases: []string{"h"}, Hidden: hidden, ArgsUsage: "[COMMAND]", Usage: "explain a command, with all of its flags", Description: "  bulkhead help node apply",
		Action: func(_ context.Context, cmd *cli.Command) error {
			about := cmd.Lineage()[1]
			for _, name := range cmd.Args().Slice() {
				if about.Command(name) == nil {
					return unknownCommand(about, name)
				}
				about = about.Command(name)
			}
			_, err := fmt.Fprint(cmd.Root().Writer, Help(about, Full))
			return err
		},
	}
}
