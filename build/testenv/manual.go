package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Shown returns the blocks of shell commands on a page of the manual, which is named
// from the root of the checkout. A test in cmd/bulkhead checks that each is run.
func Shown(t testing.TB, page string) (blocks []string) {
	t.Helper()
	contents, err := os.ReadFile(filepath.Join(Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(contents), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// A diff that finds differences has not failed.
const preamble = `bulkhead() { command bulkhead "$@" || [ "$1 $?" = "diff 1" ]; }` + "\n"

// RunShown is the scripts' command `shown PAGE N [OLD NEW]...`. It runs a page's Nth block of shell commands,
// with what stands for the reader's own values replaced.
func RunShown(t testing.TB) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, fails bool, args []string) {
		n, err := strconv.Atoi(args[1])
		ts.Check(err)
		err = ts.Exec("bash", "-e", "-o", "pipefail", "-c", preamble+strings.NewReplacer(args[2:]...).Replace(Shown(t, args[0])[n-1]))
		if (err != nil) != fails {
			ts.Fatalf("the commands ended with %v", err)
		}
	}
}

// PrintsShown is the scripts' command `prints PAGE N`. The last command's output must have the page's Nth block that has no language.
func PrintsShown(ts *testscript.TestScript, _ bool, args []string) {
	contents, err := os.ReadFile(filepath.Join(Root(), args[0]))
	ts.Check(err)
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	var blocks []string
	for _, block := range regexp.MustCompile("(?s)```(\\w*)\n(?:\\$ [^\n]*\n)?(.*?)```").FindAllStringSubmatch(string(contents), -1) {
		if block[1] == "" {
			blocks = append(blocks, block[2])
		}
	}
	if !strings.Contains(ts.ReadFile("stdout"), blocks[n-1]) {
		ts.Fatalf("the page shows:\n%s", blocks[n-1])
	}
}
