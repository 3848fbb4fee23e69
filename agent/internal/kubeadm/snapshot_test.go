package kubeadm

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

// The fixture is the description of a real snapshot. The rest of one is in etcd's and kubeadm's own formats.
func TestASnapshotOfVersion1Opens(t *testing.T) {
	about, err := ReadSnapshot("testdata/snapshot-v1")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := about.String(), "up-1 at 10.77.0.3, with Kubernetes v1.33.4 and etcd 3.5.36-0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	upgraded := *about.Goal
	if upgraded.Cluster = Settings(upgraded.Cluster).with(versionField, "v1.34.3"); !about.Fits(about.Goal) || about.Fits(&upgraded) {
		t.Error("it must fit its own versions, and no others")
	}
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{aboutFile: `{"version": 2, "goal": 7}`})
	if _, err := ReadSnapshot(dir); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v for a newer one", err)
	}
}

func TestASnapshotThatIsCutOffIsRefused(t *testing.T) {
	piece := func(blob []byte) string {
		encoded, _ := json.Marshal(blob) // it is bytes
		return fmt.Sprintf(`{"result": {"blob": %s}}`, encoded)
	}
	data := []byte("data")
	sum := sha256.Sum256(data)
	for stream, whole := range map[string]bool{piece(data) + piece(sum[:]): true, piece(data): false, piece(data) + `{"error": {}}`: false, "": false} {
		name := filepath.Join(t.TempDir(), databaseFile)
		err := saveDatabase(strings.NewReader(stream), name)
		if saved, _ := os.ReadFile(name); (err == nil) != whole || whole && !bytes.Equal(saved, append(data, sum[:]...)) {
			t.Errorf("%s: got %q (%v)", stream, saved, err)
		}
	}
}
