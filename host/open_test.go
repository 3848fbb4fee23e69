package host_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

// A target's path from the root shows which root was chosen.
func TestTheProjectRoot(t *testing.T) {
	base := t.TempDir()
	const manifest = "version = 1\npipelines.p.steps = [{ files = ['.'] }]"
	testenv.Write(t, base, map[string]string{
		".git/HEAD": "", "home/.git/HEAD": "", "home/plugins.toml": manifest, "home/lone.yaml": "", "home/lone.jsonnet": "",
		"home/repo/.git": "gitdir: elsewhere", "home/repo/team/plugins.toml": manifest, "home/repo/team/app/main.jsonnet": "",
		"home/repo/escape": "-> ../plain/a", "home/shortcut": "-> repo",
		"home/manifest/plugins.toml": manifest, "home/manifest/app/kustomization.yaml": "",
		"home/plain/a/b/x.yaml": "", "home/other/x.yaml": "",
	})
	t.Setenv("HOME", filepath.Join(base, "home"))
	for _, c := range []struct{ from, target, root, want string }{
		{"home", "repo/team/app", "", "team/app/main.jsonnet"},
		{"home/repo/team/app", "..", "", "team/plugins.toml"},
		{"home", "shortcut/team/app", "", "team/app/main.jsonnet"},
		{"home", "manifest/app/kustomization.yaml", "", "app"},
		{"home/plain", "a/b", "", "a/b"},
		{"home/other", "../plain/a/b/x.yaml", "", "x.yaml"},
		{"home", "plain/a/b", "", "."},
		{"home", "repo/team/app", "repo/team", "app/main.jsonnet"},
		{"home", "lone.jsonnet", ".", "lone.jsonnet"},
		{"home", "lone.jsonnet", "", "the home folder and those above it are never taken as the project root"},
		{".", ".", "", "the home folder and those above it are never taken as the project root"},
		{"home", "plain", "repo", "plain is outside the project root"},
		{"home/repo", "escape", "", "the link escape points to ../plain/a, outside the project root"},
		{"home", "missing", "", "cannot open missing: no such file or directory"},
	} {
		t.Chdir(filepath.Join(base, c.from))
		project, err := host.Open(c.target, host.Options{Root: c.root})
		if err != nil {
			if len(c.want) < 30 || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: %v", c, err)
			}
			continue
		}
		if usage, err := project.Usage(); err != nil || usage.Target != c.want {
			t.Errorf("%+v: got %+v, %v", c, usage, err)
		}
		project.Close()
	}
}

func TestAFileOrAStreamPastTheLimitIsRefused(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"huge.yaml": ""})
	if err := os.Truncate(filepath.Join(dir, "huge.yaml"), 1<<40); err != nil { // sparse, and far too large to read
		t.Fatal(err)
	}
	r := testenv.NewRenderer(t)
	for _, target := range []string{dir, "-"} {
		rendering, err := r.Render(target, host.Options{Stdin: rand.Reader})
		wantRenderError(t, rendering, err, "larger than the limit of 64MiB")
	}
}

func TestCancellingEndsAWaitForStandardInput(t *testing.T) {
	silent, _ := io.Pipe()
	defer silent.Close()
	project, err := host.Open("-", host.Options{Stdin: silent})
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := project.Render(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFileInTheHomeFolderRendersWithNoProject(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	testenv.Write(t, home, map[string]string{"lone.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"})
	if got := namesAndSources(testenv.NewRenderer(t).Render(filepath.Join(home, "lone.yaml"), host.Options{})); got != "shop<lone.yaml" {
		t.Errorf("got %s", got)
	}
}

func TestAnErrorHasItsKindAndItsHints(t *testing.T) {
	p := newProbed(t, map[string]string{"data": "x"})
	kinds := []error{host.ErrInvalid, host.ErrDenied, host.ErrLimit, host.ErrGuard, host.ErrTransient}
	for kind, manifest := range map[error]string{
		host.ErrInvalid: probeStep("generate", "reed = []"),
		host.ErrDenied:  probeStep("generate", "read = ['../outside']"),
		host.ErrLimit:   "output = '10B'\n" + probeStep("generate", "read = ['data']", "read data"),
	} {
		_, err := p.render(manifest)
		for _, other := range kinds {
			if errors.Is(err, other) != (other == kind) || !strings.Contains(err.Error(), "\nhint: ") {
				t.Errorf("want only %q; for %q, got %t: %v", kind, other, errors.Is(err, other), err)
			}
		}
	}
}
