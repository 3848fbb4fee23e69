package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

// run returns what a command line prints, and its error with the hints.
func run(t *testing.T, root *cli.Command, line string) string {
	var printed strings.Builder
	root.Writer = &printed
	if err := root.Run(t.Context(), strings.Fields(line)); err != nil {
		printed.WriteString(problem.Format(err))
	}
	return printed.String()
}

func TestHelpFitsOnAScreenWithExamplesFirst(t *testing.T) {
	check := func(name string, cmd *cli.Command) {
		short, full := run(t, program.Root(commands()), name+" --help"), run(t, program.Root(commands()), strings.Replace(name, "bulkhead", "bulkhead help", 1))
		lines := strings.Split(short, "\n")
		if len(lines) > 42 || slices.ContainsFunc(lines, func(line string) bool { return len([]rune(line)) > 110 }) || strings.Contains(short, "--client-key") {
			t.Errorf("it is too long:\n%s", short)
		}
		if parts := strings.Split(short, "\n\n"); len(parts) < 2 || !strings.HasPrefix(parts[1], "Examples:") || !strings.Contains(parts[1], " "+name) {
			t.Errorf("it does not start with examples:\n%s", short)
		}
		for _, f := range cmd.VisibleFlags() {
			if !strings.Contains(full, " --"+f.Names()[0]) {
				t.Errorf("the whole help of %s lacks --%s", name, f.Names()[0])
			}
		}
	}
	check("bulkhead", &cli.Command{})
	each(program.Root(commands()), "bulkhead", check)
}

func TestASlipGetsASuggestion(t *testing.T) {
	for line, want := range map[string]string{
		"aply":                 "there is no command \"aply\"\nhint: did you mean `bulkhead apply`?",
		"node rolout":          "did you mean `bulkhead node rollout`?",
		"help statsu":          "did you mean `bulkhead status`?",
		"apply --aplyset shop": "there is no flag --aplyset\nhint: did you mean `--applyset`?",
		"apply --dry":          "did you mean `--dry-run`?",
		"apply -k .":           "there is no flag -k\nhint: see `bulkhead apply --help`",
		"frobnicate":           "there is no command \"frobnicate\"\nhint: see `bulkhead --help`",
	} {
		if got := run(t, program.Root(commands()), "bulkhead "+line); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestTheReferenceIsTheHelp(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Commands\n\n`bulkhead COMMAND --help` shows the everyday flags, and `bulkhead help COMMAND` shows all. The [groups of flags](#groups-of-flags) that\ncommands share are at the end of this page.\n")
	var shared []program.Group
	root := program.Root(commands())
	run(t, root, "bulkhead version") // which tells each command its parent
	each(root, "bulkhead", func(name string, cmd *cli.Command) {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s```\n", strings.TrimPrefix(name, "bulkhead "), program.Help(cmd, program.Named))
		for _, group := range program.Groups(cmd)[1:] {
			if !slices.ContainsFunc(shared, func(g program.Group) bool { return g.Name == group.Name }) {
				shared = append(shared, program.Group{Name: group.Name})
			}
			all := &shared[slices.IndexFunc(shared, func(g program.Group) bool { return g.Name == group.Name })]
			for _, f := range group.Flags {
				if !slices.ContainsFunc(all.Flags, func(other cli.Flag) bool { return other.String() == f.String() }) {
					all.Flags = append(all.Flags, f)
				}
			}
		}
	})
	page.WriteString("\n## Groups of flags\n")
	for _, group := range shared {
		fmt.Fprintf(&page, "\n### %s\n\n```\n%s\n```\n", group.Name, group.Table())
	}
	const file = "../../docs/commands.md"
	if *update {
		if err := os.WriteFile(file, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if written, err := os.ReadFile(file); err != nil || string(written) != page.String() {
		t.Errorf("docs/commands.md is not the help (%v); run this test with -update", err)
	}
}
