package bundle

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

func fixture(t *testing.T) (contents, key []byte) {
	contents, err := os.ReadFile("testdata/v1.bundle")
	key, keyErr := os.ReadFile("testdata/v1.pub")
	if err := errors.Join(err, keyErr); err != nil {
		t.Fatal(err)
	}
	return contents, key
}

// Every later release must read testdata/v1.bundle as this one does.
func TestVersion1(t *testing.T) {
	_, key := fixture(t)
	b, err := Open("testdata/v1.bundle", key)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if b.Kind != ForApplication || b.Architecture != "arm64" || b.Target != "prod/plugins.toml" || b.Pipeline != "prod" || b.Revision != "abc123" || !b.Signed {
		t.Errorf("got %+v", b.Manifest)
	}
	var image bytes.Buffer
	if part := b.Artifacts["image registry.example/web:1"][0]; b.Copy(&image, part.Blob) != nil || image.String() != "{}" || part.MediaType != "application/vnd.oci.image.manifest.v1+json" {
		t.Errorf("the image is %+v, with %q", part, &image)
	}

	t.Setenv(store.CacheVariable, t.TempDir())
	downloads, _ := store.Downloads()
	dir, err := b.Unpack()
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if got, err := os.ReadFile(filepath.Join(dir, "link", "plugins.toml")); string(got) != "version = 1\n" {
		t.Errorf("the project has %q, %v", got, err)
	}
	if got, err := downloads.Get(store.DigestOf([]byte("pinned"))); string(got) != "pinned" {
		t.Errorf("the download is %q, %v", got, err)
	}
}

// And testdata/v2.bundle too.
func TestVersion2(t *testing.T) {
	key, err := os.ReadFile("testdata/v2.pub")
	if err != nil {
		t.Fatal(err)
	}
	b, err := Open("testdata/v2.bundle", key)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if err := b.Verify(t.Context(), func(_, _ int64) {}); err != nil || b.Version != 2 || b.Name != "shop" || b.Flags.ReleaseName != "web" || b.Namespace != "shop" {
		t.Errorf("got %+v, %v", b.Manifest, err)
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		if parts := b.For(architecture)["image registry.example/web:1"]; len(parts) != 2 {
			t.Errorf("for %s, the image is %+v", architecture, parts)
		}
	}
	if !b.AccountsFor("registry.example/web:1") || !b.AccountsFor("docker.io/library/skipped:1") || b.AccountsFor("registry.example/web:2") {
		t.Errorf("it holds %v, and has left out %v", b.Artifacts, b.LeftOut)
	}
}

func TestNoBundleIsWrittenThatCouldNotBeOpened(t *testing.T) {
	m := Manifest{Kind: ForApplication, Project: slices.Repeat([]File{{Name: strings.Repeat("a", 1024)}}, int(maxManifest/1024))}
	var written bytes.Buffer
	err := Write(t.Context(), &written, m, "", func([]byte) (string, error) { return "", nil }, func(_, _ int64) {})
	if err == nil || !strings.Contains(problem.Format(err), "the limit of 16MiB") || written.Len() > 0 {
		t.Errorf("got %v, after %d bytes", err, written.Len())
	}
}

func TestEveryChangedByteIsRefused(t *testing.T) {
	contents, key := fixture(t)
	name := filepath.Join(t.TempDir(), "bundle")
	check := func(contents []byte) error {
		if err := os.WriteFile(name, contents, 0o600); err != nil {
			t.Fatal(err)
		}
		b, err := Open(name, key)
		if err != nil {
			return err
		}
		defer b.Close()
		return b.Verify(t.Context(), func(_, _ int64) {})
	}
	if err := check(contents); err != nil {
		t.Fatal(err)
	}
	for i := range contents {
		changed := bytes.Clone(contents)
		if changed[i] ^= 1; check(changed) == nil {
			t.Errorf("byte %d may change", i)
		}
	}
	if check(contents[:len(contents)-1]) == nil || check(append(bytes.Clone(contents), 0)) == nil {
		t.Error("its length may change")
	}

	key = nil
	if err := check(bytes.Replace(contents, []byte(`"version": 1`), []byte(`"version": 3`), 1)); err == nil || !strings.Contains(problem.Format(err), "upgrade Bulkhead") {
		t.Errorf("for a newer version, got %v", err)
	}
}
