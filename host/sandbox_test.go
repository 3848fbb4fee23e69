package host_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

const (
	outsideRoot = "error: Operation not permitted"
	notGranted  = "error: Permission denied"
	readOnly    = "error: Read-only file system"
)

func TestAPluginReadsOnlyItsGrant(t *testing.T) {
	p := newProbed(t, map[string]string{
		"policies/b": "b", "policies/a": "a", "policies-old/c": "c", "private/key": "key",
		"policies/to-a":       "-> a",
		"policies/to-private": "-> ../private/key",
		"policies/to-outside": "-> ../../outside/secret",
		"policies/to-top":     "-> /",
		"policies/loop":       "-> loop",
	})
	p.write(map[string]string{
		"policies/absolute":         "-> " + filepath.Join(p.root, "policies/a"),
		"policies/absolute-outside": "-> " + filepath.Join(p.root, "../outside/secret"),
	})
	p.expect("read = ['policies']",
		"read policies/a", "a",
		"read /src/policies/to-a", "a",
		"read policies/absolute", "a",
		"readlink policies/absolute", "/src/policies/a",
		"read policies/missing", "error: No such file or directory",
		"read policies/loop", "error: Too many symbolic links",
		"list .", "policies",
		"list /", "src",
		"list policies", "a absolute absolute-outside b loop to-a to-outside to-private to-top",
		"stat policies/a", "---------- 1 2022-01-01",

		"read private/key", notGranted,
		"read private/missing", notGranted,
		"read policies-old/c", notGranted,
		"read policies/../private/key", notGranted,
		"read policies/to-private", notGranted,
		"list private", notGranted,
		"read ../outside/secret", outsideRoot,
		"read "+filepath.Join(p.root, "../outside/secret"), outsideRoot,
		"read policies/to-outside", outsideRoot,
		"read policies/absolute-outside", outsideRoot,
		"readlink policies/absolute-outside", outsideRoot,
		"list policies/to-top", outsideRoot,
	)
	p.expect("", "read policies/a", notGranted, "list .", "")
}

func TestARefusalIsExplained(t *testing.T) {
	p := newProbed(t, map[string]string{"data/link": "-> ../../outside/secret", "other": "x"})
	rendering, err := p.render(probeStep("generate", "read = ['data']", "need data/link", "need other"))
	wantRenderError(t, rendering, err,
		"the link data/link points to ../../outside/secret, outside the project root "+p.root,
		"cannot read other: not granted to this step", "hint: add the path to the step's read list")
}

func TestAManifestCannotGrantWhatIsOutsideTheRoot(t *testing.T) {
	p := newProbed(t, map[string]string{"link": "-> ../outside"})
	for _, step := range []string{
		probeStep("generate", "read = ['../outside']"),
		probeStep("generate", "read = ['/etc']"),
		probeStep("generate", "read = ['link']"),
		"[[pipelines.p.steps]]\nfiles = ['link/secret']",
		"[[pipelines.p.steps]]\nuse = 'probe'\nrole = 'generate'\nconfigPath = '../outside/secret'",
		"[plugins.far]\nsource = '../outside/secret'\n[[pipelines.p.steps]]\nuse = 'far'",
	} {
		rendering, err := p.render(step)
		wantRenderError(t, rendering, err, "outside the project root")
	}
}

func TestOnlyTheBuiltInRenderersGetTheProjectAndNotItsGitFolder(t *testing.T) {
	p := newProbed(t, map[string]string{".git/config": "token", "alias": "-> .git", "data": "x"})
	for _, path := range []string{".git/config", "alias/config"} {
		p.write(map[string]string{"main.jsonnet": "importstr '" + path + "'"})
		rendering, err := p.render("[[pipelines.p.steps]]\nuse = 'jsonnet'")
		wantRenderError(t, rendering, err, "plugins are not given .git")
	}
	rendering, err := p.render("[plugins.jsonnet]\nsource = 'probe.wasm'", strings.Replace(probeStep("generate", "", "need data"), "probe", "jsonnet", 1))
	wantRenderError(t, rendering, err, "not granted to this step")
}

func TestAPluginCannotChangeAnything(t *testing.T) {
	p := newProbed(t, map[string]string{"data/file": "original"})
	p.expect("read = ['.']",
		"write data/file", readOnly,
		"write data/new", readOnly,
		"truncate data/file", readOnly,
		"truncate-read-only /src/data/file", readOnly,
		"create-read-only /src/data/new", readOnly,
		"remove data/file", readOnly,
		"mkdir data/new", readOnly,
		"symlink data/new", readOnly,
	)
	entries, _ := os.ReadDir(filepath.Join(p.root, "data"))
	if data, err := os.ReadFile(filepath.Join(p.root, "data/file")); err != nil || string(data) != "original" || len(entries) != 1 {
		t.Errorf("the folder has %d entries, and the file holds %q (%v)", len(entries), data, err)
	}
}

func TestAPluginSeesNoEnvironmentAndNoClock(t *testing.T) {
	t.Setenv("CLOUD_TOKEN", "secret")
	p := newProbed(t, nil)
	p.expect("",
		"env", "PWD=/src GOGC=300 GOMEMLIMIT=1610612736",
		"time", "2022-01-01T00:00:00Z",
		"sleep", "24h0m0s",
		"time", "2022-01-01T00:00:00Z",
		`request {"op":"launch"}`, "error: this host has no such op",
		`request {"op":"yaml","texts":["a: 1"]}`, `{"count":4,"nodes":[32769,1,0,0,0,0,0,1,4100,1,2,2056,1,1,8200,1,1],"text":"a1"}`,
		`request nonsense`, `error: a request is a JSON object with an "op"`,
	)
	p.options.NoCache = false
	if first, second := p.ask("", "random", "time"), p.ask("", "random"); first[0] == second[0] || strings.HasPrefix(first[1], "2022") {
		t.Errorf("got %s, then %s", first, second)
	}
	p.options.NoCache, p.options.FixedSeed = true, true
	if first, second := p.ask("", "random", "time"), p.ask("", "random", "time"); !slices.Equal(first, second) {
		t.Errorf("with a fixed seed, got %s, then %s", first, second)
	}
	p.options.NoCache = false
	if first, second := p.ask("random = true", "random", "time"), p.ask("random = true", "random", "time"); first[0] == second[0] || first[1] == second[1] {
		t.Errorf("with the grant, got %s, then %s", first, second)
	}
}

func TestALimitStopsAPluginAndIsNamed(t *testing.T) {
	p := newProbed(t, nil)
	for _, c := range []struct{ action, setting, want, key string }{
		{"spin", "timeout = '200ms'", "stopped at the time limit of 200ms", "timeout"},
		{"hog", "memory = '64MiB'", "stopped at the memory limit of 64MiB", "memory"},
		{"time", "memory = '64KiB'", "stopped at the memory limit of 64KiB", "memory"},
		{"flood stdout", "output = '1MiB'", "stopped at the output limit of 1MiB", "output"},
		{"flood stderr", "output = '1MiB'", "stopped at the output limit of 1MiB", "output"},
	} {
		rendering, err := p.render(c.setting, probeStep("generate", "", c.action))
		wantRenderError(t, rendering, err, "step 1 (probe): "+c.want, "--plugin-"+c.key, c.key+" under [plugins.probe]")
		p.expect("", "log the next call is unharmed", "log")
	}
}

func TestAPanicShowsTheGuestsTrace(t *testing.T) {
	rendering, err := newProbed(t, nil).render(probeStep("generate", "", "panic oops"))
	wantRenderError(t, rendering, err, "the plugin exited with status 2\n  | panic: oops\n  | \n  | goroutine 1 [running]:\n  | main.act(", "probe/main.go:")
}

func TestWhatIsNoPluginIsRefused(t *testing.T) {
	p := newProbed(t, nil)
	newer := &wasmfile.File{}
	newer.SetCustom("bulkhead.plugin", []byte(`{"name":"future","abi":2}`))
	const header, types = "\x00asm\x01\x00\x00\x00", "\x01\x04\x01\x60\x00\x00"
	for module, want := range map[string]string{
		"<html>":                  "not a WebAssembly module",
		"\x00asm\x0d\x00\x01\x00": "a WebAssembly component",
		header + "\x01\x7f":       "cut off or damaged",
		header + "\x01\x01\xff":   "cannot compile the module",
		header:                    "does not export _start",
		header + types + "\x02\x0a\x01\x04gojs\x01f\x00\x00": "built for GOOS=js",
		header + types + "\x02\x09\x01\x03env\x01f\x00\x00":  "imports env.f, which the sandbox does not offer",
		header + "\x04\x07\x01\x70\x00\x80\x80\x80\x20":      "tables are larger than the limit",
		string(newer.Bytes()):                                "needs version 2 of the ABI",
	} {
		p.write(map[string]string{"probe.wasm": module})
		rendering, err := p.render(probeStep("generate", ""))
		wantRenderError(t, rendering, err, want)
	}
}

func TestATableCannotGrowPastTheLimit(t *testing.T) {
	// _start grows a table with no maximum by 2^26 entries, and traps if it may not.
	const module = "\x00asm\x01\x00\x00\x00" + "\x01\x04\x01\x60\x00\x00" + "\x03\x02\x01\x00" +
		"\x04\x04\x01\x70\x00\x00" + "\x05\x03\x01\x00\x01" + "\x07\x13\x02\x06_start\x00\x00\x06memory\x02\x00" +
		"\x0a\x15\x01\x13\x00" + "\xd0\x70\x41\x80\x80\x80\x20\xfc\x0f\x00" + "\x41\x7f\x46\x04\x40\x00\x0b\x0b"
	p := newProbed(t, map[string]string{"probe.wasm": module})
	rendering, err := p.render(probeStep("generate", ""))
	wantRenderError(t, rendering, err, "the plugin crashed", "unreachable")
}
