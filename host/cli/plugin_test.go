package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
)

// withSetup adds a step to the set-up of each script.
func withSetup(params testscript.Params, more func(*testscript.Env)) testscript.Params {
	first := params.Setup
	params.Setup = func(env *testscript.Env) error {
		more(env)
		return first(env)
	}
	return params
}

func TestPluginScripts(t *testing.T) {
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, withSetup(scriptParams(t, "plugin"), func(env *testscript.Env) { env.Setenv("GOCACHE", strings.TrimSpace(string(goCache))) }))
}

// In these scripts, `expand FILE` fills in the variables in a file.
func TestFunctionScripts(t *testing.T) {
	kustomize, err := tools.Path(t.Context(), "kustomize")
	if err != nil {
		t.Fatal(err)
	}
	params := withSetup(scriptParams(t, "fn"), func(env *testscript.Env) {
		env.Setenv("PATH", filepath.Dir(kustomize)+string(filepath.ListSeparator)+env.Getenv("PATH"))
	})
	params.Cmds["expand"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
	}
	testscript.Run(t, params)
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "plugins.md"))
	if err != nil {
		t.Fatal(err)
	}
	s := newShop(t)
	script := strings.ReplaceAll(strings.Join(testenv.Shown(t, "docs/plugins.md"), ""), "registry.example", s.host)
	shell := exec.Command("sh", "-e", "-c", script)
	shell.Dir, shell.Env = t.TempDir(), s.environment()
	output, err := shell.CombinedOutput()
	_, printed, _ := strings.Cut(string(page), "It prints:\n\n```yaml\n")
	printed, _, _ = strings.Cut(printed, "```")
	if err != nil || printed == "" || !strings.HasSuffix(string(output), printed) {
		t.Fatalf("%v\n%s", err, output)
	}
}
