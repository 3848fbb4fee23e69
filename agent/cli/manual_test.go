package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
)

// TestTheManual runs the commands that the pages show. Its scripts are as those of
// [TestScripts], and also have helm, sops and zstd, [testenv.RunShown] and [testenv.PrintsShown].
func TestTheManual(t *testing.T) {
	params := scriptParams(t, "manual")
	var path string
	for _, name := range []string{"helm", "sops", "zstd"} {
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
	params.Cmds["shown"], params.Cmds["prints"] = testenv.RunShown(t), testenv.PrintsShown
	testscript.Run(t, params)
}
