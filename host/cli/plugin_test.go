package cli_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/build/tools"
	"github.com/bulkhead/bulkhead/host/internal/command/author"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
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

// runPage runs a page's commands in one shell. What it says that they print must end their output.
func runPage(t *testing.T, name string, blocks []string, variables ...string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	s := newShop(t)
	shell := exec.Command("sh", "-e", "-c", strings.ReplaceAll(strings.Join(blocks, ""), "registry.example", s.host))
	shell.Dir, shell.Env = t.TempDir(), append(s.environment(), variables...)
	output, err := shell.CombinedOutput()
	_, printed, _ := strings.Cut(string(page), "It prints:\n\n```yaml\n")
	printed, _, _ = strings.Cut(printed, "```")
	if err != nil || printed == "" || !strings.HasSuffix(string(output), printed) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestTheGuideToPluginsWorksAsWritten(t *testing.T) {
	runPage(t, "plugins.md", testenv.Shown(t, "docs/plugins.md")[:3])
}

func TestTheStarlarkPageWorksAsWritten(t *testing.T) {
	runPage(t, "starlark.md", testenv.Shown(t, "docs/starlark.md"))
}

// It takes Debian's Rust and Debian's copy of serde_json, so it needs no registry of crates.
func TestItsPartOnRustWorksAsWritten(t *testing.T) {
	const crates = "/usr/share/cargo/registry"
	if found, _ := filepath.Glob(crates + "/serde_json-*"); found == nil && os.Getenv("CI") == "" {
		t.Skip("this needs the Debian packages that .ci/run installs")
	}
	home, programs := t.TempDir(), t.TempDir()
	config := "source.crates-io.replace-with = 'debian'\nsource.debian.directory = '" + crates + "'\n"
	if err := errors.Join(os.WriteFile(home+"/config.toml", []byte(config), 0o644), os.Symlink("/usr/bin/cargo", programs+"/cargo"), os.Symlink("/usr/bin/rustc", programs+"/rustc")); err != nil {
		t.Fatal(err)
	}
	runPage(t, "plugins.md", testenv.Shown(t, "docs/plugins.md")[3:], "CARGO_HOME="+home, "PATH="+programs+":"+os.Getenv("PATH"))
}

// Each schema accepts the files of the examples, and refuses a misspelt key.
func TestSchemas(t *testing.T) {
	check := func(name string, value any) error {
		encoded, err := author.Schema(name)
		schema, compileErr := plugin.CompileSchema(encoded)
		if err = errors.Join(err, compileErr); err != nil {
			t.Fatal(err)
		}
		var decoded any
		encoded, _ = json.Marshal(value)
		return errors.Join(json.Unmarshal(encoded, &decoded), schema.Validate(decoded))
	}
	manifests, _ := filepath.Glob(filepath.Join(testenv.Root(), "testdata", "examples", "*", "plugins.toml"))
	for _, name := range append(manifests, filepath.Join(testenv.Root(), "plugins.toml")) {
		var tables map[string]any
		if _, err := toml.DecodeFile(name, &tables); errors.Join(err, check("plugins.toml", tables)) != nil {
			t.Errorf("%s: %v", name, errors.Join(err, check("plugins.toml", tables)))
		}
	}
	for _, c := range []struct{ name, good, word string }{
		{"plugins.toml", `{"version": 1, "plugins": {"a": {"key": ["a", "b"]}}, "pipelines": {"p": {"steps": [{"use": "helm", "config": {"releaseName": "a"}}]}}}`, "releaseName"},
		{"policy", `{"version": 1, "allow": {"decrypt": true}, "require": [{"use": "cel"}]}`, "decrypt"},
		{"plugin.json", `{"name": "a", "abi": 1, "role": "expand"}`, "expand"},
		{"agent.json", `{"MachineName": "a", "Kubelet": {"Auth": {"ExecCredential": {"command": "/a"}}}}`, "command"},
	} {
		if err := check(c.name, json.RawMessage(c.good)); err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if check(c.name, json.RawMessage(strings.Replace(c.good, c.word, c.word+"s", 1))) == nil {
			t.Errorf("%s accepts %ss", c.name, c.word)
		}
	}
}
