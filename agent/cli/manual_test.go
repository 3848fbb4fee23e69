package cli_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
)

// A diff that finds differences has not failed.
const preamble = `bulkhead() { command bulkhead "$@" || [ "$1 $?" = "diff 1" ]; }` + "\n"

// TestTheManual runs the commands that the pages show. Its scripts are as those of
// [TestScripts], and also have sops and zstd. `shown PAGE N [OLD NEW]...` runs a page's
// Nth block of shell commands, with what stands for the reader's own values replaced.
func TestTheManual(t *testing.T) {
	params := scriptParams(t, "manual")
	var path string
	for _, name := range []string{"sops", "zstd"} {
		program, err := tools.Path(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		path += string(os.PathListSeparator) + filepath.Dir(program)
	}
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("PATH", env.Getenv("PATH")+path)
		return setup(env)
	}
	params.Cmds["shown"] = func(ts *testscript.TestScript, _ bool, args []string) {
		n, err := strconv.Atoi(args[1])
		ts.Check(err)
		ts.Check(ts.Exec("bash", "-e", "-o", "pipefail", "-c", preamble+strings.NewReplacer(args[2:]...).Replace(testenv.Shown(t, args[0])[n-1])))
	}
	testscript.Run(t, params)
}
