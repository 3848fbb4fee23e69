package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/program"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

// each visits every command that does something, by its full name.
func each(parent *cli.Command, name string, visit func(name string, cmd *cli.Command)) {
	for _, cmd := range parent.Commands {
		if len(cmd.Commands) == 0 {
			visit(name+" "+cmd.Name, cmd)
		}
		each(cmd, name+" "+cmd.Name, visit)
	}
}

func TestTheReferenceIsTheHelp(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Commands\n\nThis is what `--help` prints. `go test ./cmd/bulkhead -update` writes it.\n")
	each(program.Root(commands()), "bulkhead", func(name string, cmd *cli.Command) {
		if !strings.Contains(cmd.Description, " "+name) {
			t.Errorf("the help of %s has no example", name)
		}
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s: %s\n\n%s\n", strings.TrimPrefix(name, "bulkhead "), strings.TrimSpace(name+" "+cmd.ArgsUsage), cmd.Usage, cmd.Description)
		if len(cmd.VisibleFlags()) > 0 {
			page.WriteString("\n")
		}
		for _, f := range cmd.VisibleFlags() {
			names, usage, _ := strings.Cut(f.String(), "\t")
			names, _, _ = strings.Cut(names, " [ ")
			fmt.Fprintf(&page, "%-32s  %s\n", names, usage)
		}
		page.WriteString("```\n")
	})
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

func pages(t *testing.T) map[string]string {
	names, _ := filepath.Glob("../../docs/*.md") // the pattern is well formed
	all := map[string]string{}
	for _, name := range append(names, "../../README.md") {
		contents, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		all[name] = string(contents)
	}
	return all
}

func TestEveryCommandInTheDocsIsAccepted(t *testing.T) {
	shown, word := regexp.MustCompile(`(?m)^\s*(?:\$ |sudo |exec: )?bulkhead ([^|>#\n]*)`), regexp.MustCompile(`'[^']*'|\S+`)
	count := 0
	for name, page := range pages(t) {
		for _, line := range shown.FindAllStringSubmatch(strings.ReplaceAll(page, "\\\n", ""), -1) {
			if strings.Contains(line[1], ": ") { // a heading of the reference
				continue
			}
			root, reached := program.Root(commands()), false
			each(root, "", func(_ string, cmd *cli.Command) {
				cmd.Action = func(context.Context, *cli.Command) error { reached = true; return nil }
			})
			if count++; strings.HasPrefix(line[1], "completion ") || strings.TrimSpace(line[1]) == "cache" {
				continue // the library adds the first, and the second has commands too
			}
			if err := root.Run(t.Context(), append([]string{"bulkhead"}, word.FindAllString(line[1], -1)...)); err != nil || !reached {
				t.Errorf("%s: bulkhead %s: %v", name, line[1], err)
			}
		}
	}
	if count < 90 {
		t.Errorf("found only %d commands", count)
	}
}

// The scripts run a block with `shown PAGE N`. These are run otherwise.
var runElsewhere = map[string]int{ // the first so many
	"docs/air-gap.md":  3, // in build/lab
	"docs/nodes.md":    1, // likewise
	"docs/plugins.md":  3, // in host/cli
	"docs/rust.md":     1, // likewise
	"docs/starlark.md": 1, // likewise
	"docs/ci.md":       1, // by the script cluster/release
}

func TestEveryBlockOfCommandsIsRun(t *testing.T) {
	names, _ := filepath.Glob("../../testdata/scripts/*/*.txtar") // the pattern is well formed
	var scripts []byte
	for _, name := range names {
		script, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		scripts = append(scripts, script...)
	}
	for name, page := range pages(t) {
		name = strings.TrimPrefix(name, "../../")
		if name != "docs/commands.md" && strings.Contains(page, "```\nbulkhead ") {
			t.Errorf("%s has a block of commands that does not start with ```sh", name)
		}
		for n := runElsewhere[name] + 1; n <= strings.Count(page, "```sh\n"); n++ {
			if !regexp.MustCompile(fmt.Sprintf(`(?m)^(! )?shown %s %d\b`, name, n)).Match(scripts) {
				t.Errorf("no script runs block %d of %s", n, name)
			}
		}
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`).FindAllStringSubmatch(page, -1) {
			target := name
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(name), link[1])
			}
			headings := strings.NewReplacer(" ", "-", "`", "", ",", "", ".", "", "'", "").Replace(strings.ToLower(all[target]))
			if _, err := os.Stat(target); err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2][1:]+"\n") {
				t.Errorf("%s links to %s%s", name, link[1], link[2])
			}
		}
	}
}
