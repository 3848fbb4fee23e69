package cli_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host/cli"
	"github.com/bulkhead/bulkhead/internal/program"
)

var update = flag.Bool("update", false, "rewrite the golden files in the scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"bulkhead": func() { program.Main(cli.Commands()) }})
}

// scriptParams runs the scripts in testdata/scripts/DIR. In them,
// `plugin PACKAGE FILE` builds a Go package of the checkout into a module,
// `example NAME` goes into a copy of one of the examples, and `replace FILE OLD NEW`
// edits a file, in which OLD must be.
func scriptParams(t *testing.T, dir string) testscript.Params {
	t.Helper()
	return testscript.Params{
		Dir:                 filepath.Join(testenv.Root(), "testdata", "scripts", filepath.Base(dir)),
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, testenv.Variables()...)
			for _, role := range []string{"AUTHOR", "COMMITTER"} {
				env.Setenv("GIT_"+role+"_NAME", "test")
				env.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"shown": testenv.RunShown(t),
			"example": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.CopyFS(ts.MkAbs(args[0]), os.DirFS(filepath.Join(testenv.Root(), "testdata", "examples", args[0]))))
				ts.Check(ts.Chdir(args[0]))
			},
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				lines := strings.NewReplacer(`\n`, "\n")
				before, after, found := strings.Cut(ts.ReadFile(args[0]), lines.Replace(args[1]))
				if !found {
					ts.Fatalf("%s does not have %q", args[0], args[1])
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(before+lines.Replace(args[2])+after), 0o644))
			},
			"plugin": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[1]), testenv.Plugin(t, args[0]), 0o644))
			},
		},
	}
}
