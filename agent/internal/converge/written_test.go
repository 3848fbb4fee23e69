package converge

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/build/testenv"
)

func TestWhatPodsWroteIsToldFromTheRoot(t *testing.T) {
	dir, unpacked, arrival := t.TempDir(), rootListing{}, rootListing{}
	testenv.Write(t, dir, map[string]string{"etc/hosts": "a", "etc/issue": "a", "etc/motd": "a", "srv/readme": "a"})
	for _, name := range []string{"/etc/hosts", "/etc/issue", "/etc/motd", "/srv/readme"} {
		info, err := os.Stat(dir + name)
		if err != nil {
			t.Fatal(err)
		}
		unpacked.add(name, rootEntry{isFile: true, size: 1, modified: info.ModTime().Unix()})
		arrival.add(name, unpacked[name])
	}
	arrival.add("/etc/motd", rootEntry{isFile: true, size: 9})
	arrival.add("/opt/tools/new", rootEntry{isFile: true})
	testenv.Write(t, dir, map[string]string{
		"data/db/rows": "1", "srv/upload": "1", "srv/link": "-> upload", "etc/hosts": "edited", "etc/motd": "edited", "opt/tools/new": "1", "opt/tools/own": "1",
		"etc/ours": "1", "etc/machine-id": "1", "var/lib/systemd/seed": "1", "data" + newSuffix + "/half": "1",
	})
	got, err := compareWithRoot(dir, unpacked, arrival, func(name string) bool { return slices.Contains([]string{"/etc/ours", "/var", "/var/lib"}, name) })
	if want := []writtenPath{
		{name: "/data"}, {name: "/etc/hosts", replaces: true}, {name: "/etc/motd", replaces: true, blocked: true},
		{name: "/opt/tools/new", blocked: true}, {name: "/opt/tools/own"}, {name: "/srv/link"}, {name: "/srv/upload"},
	}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAMoveDeletesNoData(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"from/db/rows": "new", "to/db/rows": "old", "to/db" + oldSuffix: "older", "to/placeholder/empty": ""})
	to := filepath.Join(dir, "to")
	if err := errors.Join(setAside(to+"/db"), setAside(to+"/placeholder"), moveAcross(t.Context(), dir+"/from/db", to+"/db")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"db/rows": "new", "db" + oldSuffix: "older", "db" + oldSuffix + oldSuffix + "/rows": "old"} {
		if got, err := os.ReadFile(filepath.Join(to, name)); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	if !system.IsEmpty(dir+"/from") || system.Exists(to+"/placeholder") {
		t.Error("the source, or what held no data, is still there")
	}
}
