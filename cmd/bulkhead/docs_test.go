package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/program"
)

// each visits every command that does something, by its full name.
func each(parent *cli.Command, name string, visit func(name string, cmd *cli.Command)) {
	for _, cmd := range parent.Commands {
		if len(cmd.Commands) == 0 && !cmd.Hidden {
			visit(name+" "+cmd.Name, cmd)
		}
		each(cmd, name+" "+cmd.Name, visit)
	}
}

// accepts parses a command line, and runs nothing.
func accepts(t *testing.T, words []string) error {
	root, reached := program.Root(commands()), errors.New("it reaches no command")
	root.Writer = io.Discard
	each(root, "", func(_ string, cmd *cli.Command) {
		cmd.Action = func(context.Context, *cli.Command) error { reached = nil; return nil }
	})
	return cmp.Or(root.Run(t.Context(), append([]string{"bulkhead"}, words...)), reached)
}

func pages(t *testing.T) map[string]string {
	names, _ := filepath.Glob("../../docs/*.md") // the pattern is well formed
	all := map[string]string{}
	for _, name := range append(names, "../../README.md", "../../CHANGELOG.md") {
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
			if count++; strings.HasPrefix(line[1], "completion ") || strings.TrimSpace(line[1]) == "cache" {
				continue // the library adds the first, and the second has commands too
			}
			if err := accepts(t, word.FindAllString(line[1], -1)); err != nil {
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
	"docs/air-gap.md":       6, // in build/lab
	"docs/control-plane.md": 4, // likewise
	"docs/nodes.md":         1, // likewise
	"docs/plugins.md":       4, // in host/cli
	"docs/starlark.md":      1, // likewise
	"docs/ci.md":            1, // by the script cluster/release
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

func TestTheREADMELeadsToEveryPage(t *testing.T) {
	all := pages(t)
	for name := range all {
		if link := "(" + strings.TrimPrefix(name, "../../") + ")"; link != "(README.md)" && !strings.Contains(all["../../README.md"], link) {
			t.Errorf("it lacks %s", link)
		}
	}
}

// sources returns the product's Go code, by file.
func sources(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, top := range []string{"abi", "agent", "host", "internal", "plugins"} {
		if err := filepath.WalkDir("../../"+top, func(name string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
				code, err := os.ReadFile(name)
				all[name] = string(code)
				return err
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

// A heading of that page is an error's text, with … for the parts that vary.
func TestTroubleshootingQuotesRealErrors(t *testing.T) {
	code := strings.Join(slices.Collect(maps.Values(sources(t))), "")
	headings := regexp.MustCompile(`(?m)^### (.*)`).FindAllStringSubmatch(pages(t)["../../docs/troubleshooting.md"], -1)
	for _, heading := range headings {
		for part := range strings.SplitSeq(heading[1], "…") {
			if !strings.Contains(code, strings.TrimSpace(part)) {
				t.Errorf("no error says %q", part)
			}
		}
	}
	if len(headings) < 20 {
		t.Errorf("found only %d errors", len(headings))
	}
}

func TestTheCodeNamesRealCommandsAndPages(t *testing.T) {
	count := 0
	for name, code := range sources(t) {
		for _, shown := range regexp.MustCompile("`bulkhead ([^`\n]*)`").FindAllStringSubmatch(code, -1) {
			cmd := program.Root(commands())
			for word := range strings.FieldsSeq(shown[1]) {
				if count++; strings.HasPrefix(word, "-") && !slices.ContainsFunc(cmd.Flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), strings.TrimLeft(word, "-")) }) {
					t.Errorf("%s: %s has no flag %s", name, shown[0], word)
				} else if len(cmd.Commands) > 0 && cmd.Command(word) == nil {
					t.Errorf("%s: %s is no command", name, shown[0])
				} else if len(cmd.Commands) > 0 {
					cmd = cmd.Command(word)
				}
			}
		}
		for _, page := range regexp.MustCompile(`docs/[a-z-]+\.md`).FindAllString(code, -1) {
			if _, err := os.Stat("../../" + page); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if count < 100 {
		t.Errorf("found only %d words", count)
	}
}
