// Package converge makes this machine what a generation's goals say, from any
// state that an earlier run has left.
//
// Before a thing is first changed, the journal records what it was. So an install,
// an upgrade, a rollback and a reset are one operation: make what is wanted, and
// put back all else that the journal has.
package converge

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/internal/bundle"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// StateDir holds the journal, and the contents of generations and of originals.
const StateDir = "/var/lib/bulkhead"

// Store holds those contents.
const Store = store.Store(StateDir)

const (
	journalFile    = StateDir + "/journal.json"
	journalVersion = 2
)

// Generation is one set of goals, with all that it takes to meet them again.
type Generation struct {
	Number     int          `json:"number"`
	Config     node.Config  `json:"config"`     // with no credential
	Credential store.Blob   `json:"credential"` // the kubeconfig
	Goals      []goals.Goal `json:"goals"`
	gather.Contents
}

// ControlPlane returns the generation's ControlPlane goal, or nil. The generation may be nil.
func (g *Generation) ControlPlane() *node.ControlPlane {
	if g != nil {
		for _, goal := range g.Goals {
			if spec, ok := goal.Spec.(*node.ControlPlane); ok {
				return spec
			}
		}
	}
	return nil
}

// Journal is all that the agent remembers.
type Journal struct {
	Version int `json:"version"`

	Current  *Generation `json:"current,omitempty"`  // the last that was seen to work
	Previous *Generation `json:"previous,omitempty"` // the one before that

	// Unfinished is set from before the first change until the node is seen to work.
	Unfinished bool `json:"unfinished,omitempty"`

	// Slots are the machines' roots that we made, and a digest of what each was made from. The digest
	// is empty until the root is fully unpacked.
	Slots map[system.Place]string `json:"slots,omitempty"`

	// Roots has the archive of each slot that may hold what Pods wrote, and an empty blob once that data has
	// been moved out. A slot may have no entry.
	Roots map[system.Place]store.Blob `json:"roots,omitempty"`

	Paths   map[string]Original `json:"paths,omitempty"`
	Sysctls map[string]string   `json:"sysctls,omitempty"` // the values that they had
	Units   []UnitRecord        `json:"units,omitempty"`   // in the order in which they were first started
	Images  []string            `json:"images,omitempty"`  // that we pinned
	Kept    []Kept              `json:"kept,omitempty"`

	ControlPlane *kubeadm.Record `json:"controlPlane,omitempty"`
	Preloaded    *Preloaded      `json:"preloaded,omitempty"`

	// Stale are the units whose files have changed since they started, and Reload the
	// places whose systemd has not read them.
	Stale  map[string]bool       `json:"stale,omitempty"`
	Reload map[system.Place]bool `json:"reload,omitempty"`
}

// Original is what a path held.
type Original struct {
	Node
	UID int `json:"uid,omitempty"`
	GID int `json:"gid,omitempty"`

	// Data marks a folder whose contents are all ours.
	Data bool `json:"data,omitempty"`
}

// Node is a file, a folder or a link. The zero value means that the path does not exist.
type Node struct {
	Kind     string      `json:"kind,omitempty"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	Contents store.Blob  `json:"contents,omitzero"`
	Target   string      `json:"target,omitempty"`
}

const (
	kindFile   = "file"
	kindFolder = "folder"
	kindLink   = "link"
)

// UnitRecord is a unit that we started.
type UnitRecord struct {
	Place     system.Place `json:"place,omitempty"`
	Name      string       `json:"name"`
	WasActive bool         `json:"wasActive,omitempty"`
}

// NewJournal returns the journal of a machine that we have not touched.
func NewJournal() *Journal {
	return &Journal{
		Version: journalVersion, Slots: map[system.Place]string{}, Roots: map[system.Place]store.Blob{}, Paths: map[string]Original{},
		Sysctls: map[string]string{}, Stale: map[string]bool{}, Reload: map[system.Place]bool{},
	}
}

// ReadJournal reads this machine's journal. If there is none, it returns a new one.
func ReadJournal() (*Journal, error) {
	data, err := os.ReadFile(journalFile)
	if errors.Is(err, fs.ErrNotExist) {
		return NewJournal(), nil
	} else if err != nil {
		return nil, err
	}
	j, err := parseJournal(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", journalFile, err)
	}
	return j, nil
}

func parseJournal(data []byte) (*Journal, error) {
	var stated struct{ Version int }
	if _ = json.Unmarshal(data, &stated); stated.Version > journalVersion { // the error shows below
		return nil, problem.New("version %d is newer than this Bulkhead knows", stated.Version).Hint("upgrade Bulkhead")
	}
	j := NewJournal()
	if err := json.Unmarshal(data, j); err != nil || stated.Version < 1 {
		return nil, problem.New("it is damaged, so what was here before cannot be known").Hint("restore it from a backup; or remove its folder, and apply again, after which a reset keeps today's files")
	}
	j.Version = journalVersion // which only adds fields
	return j, nil
}

// Save writes the journal, so that it outlasts a crash.
func (j *Journal) Save() error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(StateDir, 0o700), maybe.WriteFile(journalFile, data, 0o600)); err != nil {
		return err
	}
	return syncFolder(journalFile)
}

func syncFolder(of string) error {
	dir, err := os.Open(filepath.Dir(of))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Commit records that a generation works, and drops the contents that nothing needs.
func (j *Journal) Commit(g *Generation) error {
	if j.Current == nil || g.Number != j.Current.Number {
		j.Previous = j.Current
	}
	j.Current, j.Unfinished = g, false
	if !j.Preloaded.isFor(j.Current) && !j.Preloaded.isFor(j.Previous) {
		j.Preloaded = nil
	}
	if err := j.Save(); err != nil {
		return err
	}
	wanted := map[store.Digest]bool{}
	for _, original := range j.Paths {
		wanted[original.Contents.Digest] = true
	}
	var artifacts []bundle.Artifact
	for _, kept := range []*Generation{j.Current, j.Previous} {
		if kept == nil {
			continue
		}
		wanted[kept.Credential.Digest] = true
		artifacts = slices.AppendSeq(artifacts, maps.Values(kept.Artifacts))
	}
	if j.Preloaded != nil {
		artifacts = slices.AppendSeq(artifacts, maps.Values(j.Preloaded.Images))
	}
	for _, file := range slices.Concat(artifacts...) {
		wanted[file.Digest] = true
	}
	return Store.Keep(wanted)
}
