package cli_test

import (
	"flag"
	"os"
	"path/filepath"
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
// `plugin PACKAGE FILE` builds a Go package of the checkout into a module.
func scriptParams(t *testing.T, dir string) testscript.Params {
	t.Helper()
	return testscript.Params{
		Dir:                 filepath.Join(testenv.Root(), "testdata", "scripts", filepath.Base(dir)),
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("BULKHEAD_CACHE_DIR", testenv.CacheDir)
			env.Setenv("CHECKOUT", testenv.Root())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"plugin": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[1]), testenv.Plugin(t, args[0]), 0o644))
			},
		},
	}
}
