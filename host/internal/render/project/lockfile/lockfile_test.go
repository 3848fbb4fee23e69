package lockfile

import (
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/store"
)

// Every later release must read testdata/v1.lock as this one does.
func TestVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1.lock")
	if err != nil {
		t.Fatal(err)
	}
	zeros := store.Digest("sha256:" + strings.Repeat("0", 63))
	want := map[string]Pin{
		"label maker": {Source: "https://example.com/labels.wasm", Digest: zeros + "1"},
		"policy":      {Source: "oci://registry.example/acme/policy:1.2", Digest: zeros + "2", Signature: "c2lnbmVk"},
	}
	const archive = "https://files.example.com/web-1.4.0.tgz"
	inputs := []Input{
		{
			Key:     Key{Kind: "chart", URL: "https://charts.example.com", Chart: "web", Ref: "1.x"},
			Version: "1.4.0", Archive: archive, Digest: zeros + "3", Via: []string{archive}, For: []string{"kustomization", "plugins.toml"},
		},
		{
			Key:    Key{Kind: "git", URL: "https://example.com/acme/base", Ref: "v1", Submodules: true},
			Commit: strings.Repeat("1", 40), Digest: zeros + "4", For: []string{"plugins.toml"},
		},
		{Key: Key{Kind: "file", URL: "https://example.com/lib/k.libsonnet"}, Missing: true, For: []string{"main.jsonnet"}},
	}
	for _, saved := range []string{string(fixture), "\ufeff" + strings.ReplaceAll(string(fixture), "\n", "\r\n")} {
		if lock, err := Parse([]byte(saved)); err != nil || !maps.Equal(lock.Plugins, want) || !reflect.DeepEqual(lock.Inputs, inputs) {
			t.Errorf("got %+v, %v", lock, err)
		}
	}
	if printed, err := (Lock{Plugins: want, Inputs: inputs}).Format(); err != nil || string(printed) != string(fixture) {
		t.Errorf("printed (%v)\n%s", err, printed)
	}
}

func TestBadLockFiles(t *testing.T) {
	for input, want := range map[string]string{
		"version = 2\n[novelty]":                "version 2 is newer",
		"":                                      "does not state its version",
		"version = 1\n<<<<<<< HEAD\n":           "merge conflict",
		"version = 1\n[plugins.a]\ndigets = ''": `unknown key "plugins.a.digets"`,
		"version = 1\n[plugins.a]\ndigest = '../../id'": "plugin a: the digest is not sha256:",
	} {
		if _, err := Parse([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", input, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1.lock")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(fixture)
	f.Fuzz(func(t *testing.T, data []byte) {
		lock, err := Parse(data)
		if err != nil {
			return
		}
		printed, _ := lock.Format() // the parse below fails too
		if again, err := Parse(printed); err != nil || len(again.Inputs) != len(lock.Inputs) || !maps.Equal(again.Plugins, lock.Plugins) {
			t.Errorf("it does not read back (%v):\n%s", err, printed)
		}
	})
}
