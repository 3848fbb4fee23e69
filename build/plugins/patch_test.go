package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

const engineSource = `package p

import (
	"fmt"
	"net/http"
)

type T struct{ n int }

func (t *T) Get() { http.Get("x") }

func show(n int) { fmt.Println(n, 1, 1) }
`

func TestDirectives(t *testing.T) {
	for directive, want := range map[string]string{
		"wrap a.go show T.Get":     strings.NewReplacer(") Get(", ") upstreamGet(", "show", "upstreamShow").Replace(engineSource),
		"remove a.go T.Get T":      strings.NewReplacer("\t\"net/http\"\n", "", "type T struct{ n int }\n\n", "", `func (t *T) Get() { http.Get("x") }`+"\n\n", "").Replace(engineSource),
		"edit a.go `(n, ` `(-n, `": strings.Replace(engineSource, "(n, ", "(-n, ", 1),
		"edit a.go `, 1` ``":       "the text occurs 2 times, not once",
		"edit a.go `gone` ``":      "the text occurs 0 times, not once",
		"wrap a.go Get":            "the file does not declare Get",
		"rename a.go show":         "not a directive",
		"drop a.go":                "no such file",
	} {
		dir := t.TempDir()
		testenv.Write(t, dir, map[string]string{"p/a.go": engineSource, "patch.go": "//go:build ignore\n//patch:" + directive + "\npackage p\n"})
		var got []byte
		err := applyPatch(filepath.Join(dir, "patch.go"), filepath.Join(dir, "p"), func(_, _ string) {})
		if err == nil {
			got, err = os.ReadFile(filepath.Join(dir, "p", "a.go"))
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && string(got) != want {
			t.Errorf("%s: got (%v)\n%s\nwant\n%s", directive, err, got, want)
		}
	}
}

func TestAChangeToWhatAPatchDisplacesFailsTheBuild(t *testing.T) {
	for _, c := range []struct {
		directive, old, now string
		stale               bool
	}{
		{"wrap a.go show", "1, 1", "1, 2", true},
		{"wrap a.go show", `"x"`, `"y"`, false},
		{"remove a.go T", "n int }", "n uint }", true},
		{"edit a.go `(n, ` `(-n, `", "1, 1", "1, 2", true},
		{"edit a.go `(n, ` `(-n, `", `"x"`, `"y"`, false},
		{"drop a.go", `"x"`, `"y"`, true},
	} {
		dir := t.TempDir()
		build := func(source string, update bool) error {
			testenv.Write(t, dir, map[string]string{"p/a.go": source, "patch.go": "//patch:" + c.directive + "\npackage p\n"})
			var displaced sums
			if err := applyPatch(filepath.Join(dir, "patch.go"), filepath.Join(dir, "p"), displaced.add); err != nil {
				t.Fatal(err)
			}
			return displaced.check(filepath.Join(dir, "sums"), update)
		}
		if err := build(engineSource, true); err != nil {
			t.Fatal(err)
		}
		if err := build(strings.Replace(engineSource, c.old, c.now, 1), false); (err != nil) != c.stale || c.stale && !strings.Contains(err.Error(), "\na.go ") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestEveryPatchStatesItsReason(t *testing.T) {
	err := filepath.WalkDir(filepath.Join(testenv.Root(), patchesDir), func(name string, _ os.DirEntry, err error) error {
		if filepath.Ext(name) == ".go" {
			if source, _ := os.ReadFile(name); !bytes.HasPrefix(source, []byte("//go:build ignore\n\n// Reason: ")) {
				t.Errorf("%s does not start with its constraint and its reason", name)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The embedded module was built in another temporary folder, so this also fails
// if it is older than its sources.
func TestABuildIsReproducible(t *testing.T) {
	t.Chdir(testenv.Root())
	workspace := t.TempDir()
	if err := layOut(workspace); err != nil {
		t.Fatal(err)
	}
	_, info, err := compile(workspace, "jsonnet")
	if err != nil {
		t.Fatal(err)
	}
	if embedded, err := os.ReadFile(filepath.Join(modulesDir, "jsonnet.json")); err != nil || !bytes.Equal(info, embedded) {
		t.Errorf("built %s\nembedded %s (%v); `make plugins` builds it again", info, embedded, err)
	}
}
