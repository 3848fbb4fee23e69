package files_test

import (
	"bytes"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/build/property"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Each file holds its own path, so what was read tells where it came from. The kernel says where a path leads.
func TestAViewReadsExactlyWhatIsGranted(t *testing.T) {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"f", "a/f", "root/f", "root/a/f", "root/a/b/f", "root/ab/f", "root/b/f", "root/.git/f", "root/a/.git/f", "root-2/f"} {
		testenv.Write(t, base, map[string]string{name: name})
	}
	project, err := files.Open(filepath.Join(base, "root"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	segments := rapid.SliceOfN(property.Uniform("a", "a", "b", "ab", "l", "l", "..", ".", ".git", "root", "root-2"), 0, 3)
	outcomes := map[bool]int{}
	property.Check(t, 2000, func(rt *rapid.T) {
		for _, link := range []string{"root/l", "root/a/l"} {
			start := property.Uniform(".", ".", base, base+"/root").Draw(rt, "start")
			testenv.Write(t, base, map[string]string{link: "-> " + strings.Join(append([]string{start}, segments.Draw(rt, link)...), "/")})
		}
		granted := property.Uniform("", "a", "a/b", "b").Draw(rt, "grant")
		grant, within := files.Grant{Project: true}, "root/"
		if granted != "" {
			grant, within = files.Grant{Paths: []string{"/src/" + granted}}, "root/"+granted+"/"
		}
		view, err := project.View(abi.SourceDir, grant)
		if err != nil {
			rt.Fatal(err)
		}
		name := strings.Join(append(segments.Draw(rt, "path"), "f"), "/")
		got, err := view.ReadFile("/src/"+name, files.MaxFile)
		actual, _ := os.ReadFile(base + "/root/" + name)
		allowed := strings.HasPrefix(string(actual), within) && !strings.Contains(string(actual), ".git")
		if err == nil && (!allowed || !bytes.Equal(got, actual)) {
			rt.Fatalf("%s gave %s; it is %s", name, got, actual)
		} else if err != nil && allowed && string(actual) == "root/"+name {
			rt.Fatalf("%s is granted: %v", name, err)
		}
		outcomes[err == nil]++
	})
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("reads and refusals: %v, which shows too little", outcomes)
	}
}

func TestJoinNeverLeavesTheRoot(t *testing.T) {
	property.Check(t, 2000, func(rt *rapid.T) {
		name := strings.Join(rapid.SliceOfN(property.Uniform("a", "src", "..", "..", ".", "/", "/", "/", `\`), 0, 8).Draw(rt, "name"), "")
		joined, err := files.Join("/src/a", name)
		if err == nil && (joined != path.Clean(joined) || !strings.HasPrefix(joined+"/", "/src/")) || err != nil && !errors.Is(err, problem.Denied) {
			rt.Fatalf("%q gave %q, %v", name, joined, err)
		} else if err != nil && !strings.Contains(name, "..") && !strings.ContainsAny(name[:1], `/\`) {
			rt.Fatalf("%q is refused: %v", name, err)
		}
	})
}

func TestABoundCutsAGrantDown(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"apps/f": "", "apps-2/f": "", "secrets/f": "", "apps/l": "-> ../secrets"})
	project, err := files.Open(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer project.Close()
	view, err := project.View(abi.SourceDir, files.Grant{Project: true, Bound: []string{"/src/apps"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"apps/f": nil, "apps-2/f": problem.Denied, "secrets/f": problem.Denied, "apps/l/f": problem.Denied} {
		if _, err := view.ReadFile("/src/"+name, files.MaxFile); !errors.Is(err, want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if entries, err := view.List(abi.SourceDir); err != nil || len(entries) != 1 || entries[0].Name != "apps" {
		t.Errorf("the root shows %v, %v", entries, err)
	}
}
