package host_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

func cacheEntries(t *testing.T, renders string) []string {
	entries, err := filepath.Glob(filepath.Join(renders, "*"))
	if err != nil || len(entries) == 0 {
		t.Fatalf("the cache is empty (%v)", err)
	}
	return entries
}

func TestCachedRendersEqualFreshOnesUnderRandomEdits(t *testing.T) {
	p := newProbed(t, map[string]string{
		"main.jsonnet": `{ apiVersion: 'v1', kind: 'A', metadata: { name: 'a' }, v: [std.extVar('v'), importstr 'x', importstr 'y'] }`,
		"lib/x":        "0", "lib/y": "0", "other/x": "1", "other/y": "1", "vendor": "-> lib",
	})
	testenv.OwnCache(t)
	render := func(variable string, cached bool) string {
		p.options.NoCache = !cached
		rendering, err := p.render(
			"[[pipelines.p.steps]]\nuse = 'jsonnet'\nconfig = { jsonnetPaths = ['vendor', 'other'], variables.extStr.v = '"+variable+"' }",
			probeStep("validate", "read = ['.']", "list lib", "stat x", "readlink y"))
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(string(rendering.Objects[0].JSON), rendering.Findings)
	}
	seen := map[string]bool{}
	property.Check(t, 60, func(rt *rapid.T) {
		// Every file keeps its size and its time, whatever it holds.
		name := property.Uniform("x", "y", "lib/x", "lib/y", "lib/z", "other/x", "vendor").Draw(rt, "file")
		contents := property.Uniform("1", "2", "3", "", "", "-> "+filepath.Join(p.root, "other/y")).Draw(rt, "contents")
		if name == "vendor" {
			contents = property.Uniform("-> lib", "-> other", "").Draw(rt, "link")
		}
		if p.write(map[string]string{name: contents}); contents == "" {
			_ = os.Remove(filepath.Join(p.root, name))
		}
		_ = os.Chtimes(filepath.Join(p.root, name), time.Unix(1, 0), time.Unix(1, 0))

		variable := property.Uniform("a", "a", "a", "b").Draw(rt, "variable")
		fresh := render(variable, false)
		if cached := render(variable, true); cached != fresh {
			rt.Fatalf("cached: %s\nfresh:  %s", cached, fresh)
		}
		seen[fresh] = true
	})
	if len(seen) < 15 {
		t.Errorf("the edits gave only %d results, which shows too little", len(seen))
	}
}

func TestAHitLoadsNoModuleAndDamageIsAMiss(t *testing.T) {
	p := newProbed(t, map[string]string{"data": "a-secret-value"})
	cache := t.TempDir()
	t.Setenv("BULKHEAD_CACHE_DIR", cache)
	p.write(map[string]string{"plugins.toml": probeHeader + probeStep("generate", "read = ['data']", "read data", "log a line")})
	// With the compiled module gone, any run has to say that it compiles.
	render := func() (compiled bool) {
		t.Helper()
		if err := os.RemoveAll(filepath.Join(cache, "private", "compiled")); err != nil {
			t.Fatal(err)
		}
		var notices []string
		project, err := host.Open(p.root, host.Options{Notify: func(text string) { notices = append(notices, text) }})
		if err != nil {
			t.Fatal(err)
		}
		defer project.Close()
		rendering, err := project.Render(t.Context())
		if err != nil || rendering.Findings[0].Message != "a-secret-value" || !slices.Contains(notices, "step 1 (probe): a line") {
			t.Fatalf("got %v, %q, %v", rendering, notices, err)
		}
		return strings.HasPrefix(notices[0], "compiling")
	}
	if first, second := render(), render(); !first || second {
		t.Fatalf("compiled on the first run: %v; on the second: %v", first, second)
	}
	for _, entry := range cacheEntries(t, filepath.Join(cache, "private", "renders")) {
		data, _ := os.ReadFile(entry)
		info, _ := os.Stat(entry)
		if bytes.Contains(data, []byte("secret")) || bytes.Contains(data, []byte("data")) || info.Mode().Perm() != 0o600 {
			t.Errorf("the entry %s is readable: %s", info.Mode(), data)
		}
		data[len(data)/2] ^= 1
		testenv.Write(t, "/", map[string]string{entry: string(data)})
		if !render() {
			t.Error("a damaged entry was a hit")
		}
	}
}

func TestAGrantOrALimitIsPartOfTheKey(t *testing.T) {
	p := newProbed(t, map[string]string{"data": "x"})
	testenv.OwnCache(t)
	p.options.NoCache = false
	p.expect("read = ['data']", "read data", "x")
	p.expect("", "read data", notGranted)
	rendering, err := p.render("output = '10B'", probeStep("generate", "read = ['data']", "read data"))
	wantRenderError(t, rendering, err, "output limit")
}

func TestRendersAtOnceShareACacheThatStaysUnderItsCap(t *testing.T) {
	p := newProbed(t, nil)
	renders := testenv.OwnCache(t)
	t.Setenv("BULKHEAD_CACHE_SIZE", "20KiB")
	const targets = 6
	for i := range targets {
		p.write(map[string]string{fmt.Sprint(i, ".toml"): probeHeader + probeStep("generate", "", fmt.Sprint("add ", i))})
	}
	var running sync.WaitGroup
	for i := range 4 * targets {
		running.Go(func() {
			project, err := host.Open(filepath.Join(p.root, fmt.Sprint(i%targets, ".toml")), host.Options{Root: p.root})
			if err != nil {
				t.Error(err)
				return
			}
			defer project.Close()
			if got, want := namesAndSources(project.Render(t.Context())), fmt.Sprint(i%targets, "<step 1 (probe)"); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
	running.Wait()
	if n := len(cacheEntries(t, renders)); n > 5 { // each takes a block of 4 KiB, and a render has two
		t.Errorf("the cache holds %d entries", n)
	}
}
