package converge

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/internal/store"
)

// These tests only plan, and only for a folder of their own. The lab runs the rest.

func plan(t *testing.T, journal *Journal, specs ...node.Goal) (string, error) {
	g := new(Generation)
	for i, spec := range specs {
		g.Goals = append(g.Goals, goals.Goal{Step: fmt.Sprint("step ", i+1), Spec: spec})
	}
	changes, err := (&Run{Journal: journal, Dry: true}).Converge(t.Context(), g)
	var lines strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&lines, "%s %s\n%s", c.Action, c.Thing, c.Diff)
	}
	return lines.String(), err
}

func TestAPlanMakesWhatIsWantedAndPutsBackTheRest(t *testing.T) {
	dir, journal := t.TempDir(), NewJournal()
	testenv.Write(t, dir, map[string]string{"ours": "old\n", "theirs": "password: hunter2\n", "added": "x", "replaced": "x", "data/volume": "x", "untouched": "x"})
	journal.Paths = map[string]Original{
		dir + "/ours": {}, dir + "/added": {}, dir + "/data": {Data: true}, dir + "/replaced": {Node: Node{Kind: kindLink, Target: "elsewhere"}},
	}
	got, err := plan(t, journal, &node.File{Path: dir + "/ours", Content: "new\n"}, &node.File{Path: dir + "/theirs", Content: "new\n"})
	want := "update file /ours\n@@ -1 +1 @@\n-old\n+new\nupdate file /theirs\nit replaces contents that are not shown\n@@ -0,0 +1 @@\n+new\n" +
		"restore link /replaced\nremove file /added\n"
	if got = strings.ReplaceAll(got, dir, ""); err != nil || got != want {
		t.Errorf("got (%v)\n%swant\n%s", err, got, want)
	}
	if got, err := plan(t, journal); err != nil || !strings.Contains(got, "remove data "+dir+"/data") {
		t.Errorf("a reset gives (%v)\n%s", err, got)
	}
	if data, _ := os.ReadFile(dir + "/ours"); string(data) != "old\n" || !system.Exists(dir+"/added") || !system.Exists(dir+"/data/volume") {
		t.Error("a plan has changed the folder")
	}
}

func TestAPlanRefusesGoalsThatCollide(t *testing.T) {
	dir, journal := t.TempDir(), NewJournal()
	testenv.Write(t, dir, map[string]string{"folder/f": "", "ours": "-> folder", "systems": "-> folder"})
	journal.Paths[dir+"/ours"] = Original{}
	for want, specs := range map[string][]node.Goal{
		"two goals for":          {&node.File{Path: dir + "/a"}, &node.Symlink{Path: dir + "/a", Target: "b"}},
		"lies under the link":    {&node.Symlink{Path: dir + "/a", Target: "folder"}, &node.File{Path: dir + "/a/b/f"}},
		"lies under the file":    {&node.File{Path: dir + "/a"}, &node.File{Path: dir + "/a/f"}},
		"is the agent's own":     {&node.File{Path: StateDir + "/journal.json"}},
		"and the goal is a file": {&node.File{Path: dir + "/folder"}},
		"through the link":       {&node.File{Path: dir + "/ours/g"}},
		"":                       {&node.File{Path: dir + "/systems/g"}},
	} {
		if _, err := plan(t, &Journal{Paths: maps.Clone(journal.Paths)}, specs...); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatIsPutIsWhatIsObserved(t *testing.T) {
	name, text := filepath.Join(t.TempDir(), "path"), "contents"
	blob, _ := store.Measure(strings.NewReader(text))
	for _, n := range []Node{{Kind: kindFile, Mode: 0o640, Contents: blob}, {Kind: kindLink, Target: "nowhere"}, {Kind: kindFile, Mode: 0o755, Contents: blob}} {
		want := Original{Node: n, UID: os.Getuid(), GID: os.Getgid()}
		if err := put(name, want, &text); err != nil {
			t.Fatal(err)
		}
		if got, err := observe(name, store.Measure); err != nil || got != want || system.Exists(name+newSuffix) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}
