package kubeadm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// SnapshotsDir holds a folder for each snapshot. Nothing deletes one, not even a reset.
const SnapshotsDir = "/var/backups/bulkhead"

// What such a folder holds.
const (
	databaseFile = "etcd.db"
	aboutFile    = "snapshot.json"
	filesDir     = "files" // kubeadm's, under their whole paths

	snapshotVersion = 1
)

// About describes a snapshot.
type About struct {
	Version  int                `json:"version"`
	Goal     *node.ControlPlane `json:"goal"`
	Settings Settings           `json:"settings"`
	Peers    []string           `json:"peers,omitempty"` // the addresses of the other members
}

// Snapshot saves etcd's data with the keys and manifests that go with it, and returns the folder.
func (m *Machine) Snapshot(ctx context.Context) (dir string, err error) {
	const partial = SnapshotsDir + "/.partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial+"/"+filesDir, 0o700)); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := askEtcd(ctx, m.Goal.Address, "/v3/maintenance/snapshot", "{}", func(r io.Reader) error { return saveDatabase(r, partial+"/"+databaseFile) }); err != nil {
		return "", err
	}
	about, _ := json.MarshalIndent(About{snapshotVersion, m.Record.Goal, m.ownSettings(ctx), m.knownPeers(ctx)}, "", " ") // it was decoded
	files := []string{pkiDir, manifestsDir, kubeletDir + "/config.yaml", kubeletDir + "/kubeadm-flags.env", kubeletDir + "/instance-config.yaml"}
	kubeconfigs, _ := filepath.Glob(configDir + "/*.conf") // the pattern is well formed
	files = slices.DeleteFunc(append(files, kubeconfigs...), func(name string) bool { return !system.Exists(name) })
	for _, name := range files { // cp --parents fails in coreutils 9.1
		into := path.Join(partial, filesDir, path.Dir(name))
		if err := os.MkdirAll(into, 0o755); err != nil {
			return "", err
		} else if _, err := system.Host.Run(ctx, "cp", "--archive", name, into); err != nil {
			return "", err
		}
	}
	if err := os.WriteFile(partial+"/"+aboutFile, about, 0o600); err != nil {
		return "", err
	} else if _, err := system.Host.Run(ctx, "sync", "--file-system", partial); err != nil {
		return "", err
	}
	dir = SnapshotsDir + "/" + time.Now().UTC().Format("20060102T150405Z") + "-" + m.installed()
	return dir, os.Rename(partial, dir)
}

// saveDatabase writes etcd's stream, whose last piece is the SHA-256 of the rest.
func saveDatabase(stream io.Reader, name string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	hash, whole := sha256.New(), false
	for pieces := json.NewDecoder(stream); pieces.More(); {
		var piece struct{ Result struct{ Blob []byte } }
		if err := pieces.Decode(&piece); err != nil {
			return err
		}
		whole = bytes.Equal(piece.Result.Blob, hash.Sum(nil))
		if _, err := io.MultiWriter(file, hash).Write(piece.Result.Blob); err != nil {
			return err
		}
	}
	if !whole {
		return errors.New("etcd's snapshot was cut off")
	}
	return file.Sync()
}

// ReadSnapshot returns what a folder says of itself.
func ReadSnapshot(dir string) (about About, err error) {
	data, err := os.ReadFile(path.Join(dir, aboutFile))
	if err == nil {
		err = json.Unmarshal(data, &about)
	}
	if about.Version > snapshotVersion {
		return about, problem.New("%s: version %d is newer than this Bulkhead knows", dir, about.Version).Hint("upgrade Bulkhead")
	} else if err != nil || about.Goal == nil {
		return about, problem.New("%s is not a snapshot", dir).Hint("name a folder of %s", SnapshotsDir)
	}
	return about, nil
}

// Fits reports whether a snapshot was taken of a control plane with a goal's versions, name and address.
func (a About) Fits(goal *node.ControlPlane) bool {
	return goal != nil && goal.NodeName == a.Goal.NodeName && goal.Address == a.Goal.Address && Settings(goal.Cluster).differences(a.Goal.Cluster, sharedSettings...) == nil
}

func (a About) String() string {
	return fmt.Sprintf("%s at %s, with Kubernetes %s and etcd %s", a.Goal.NodeName, a.Goal.Address, Settings(a.Goal.Cluster).Text(versionField), Settings(a.Goal.Cluster).Text(etcdTagField))
}

// copyFile replaces one at a stroke. The file on the way has a name that a kubelet ignores.
func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return maybe.WriteFile(to, data, 0o600)
}
