package inventory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"k8s.io/apimachinery/pkg/types"
	strict "sigs.k8s.io/json"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	// Format is the version of the encoding that this package writes. It reads the earlier ones too.
	// A reader of format 2 refuses a key or a state that it does not know, so that format can gain
	// optional ones without any release misreading it.
	Format = 2

	// MaxSize bounds an encoded inventory: a Secret's 1 MiB, less a margin.
	MaxSize = 1<<20 - 32<<10

	maxDecodedSize = 128 << 20
)

// Inventory is what a set has, or is about to have, in the cluster.
type Inventory struct {
	// Targets are the targets that the entries came from. There are several
	// while one has been applied over another and nothing was pruned.
	Targets []string
	// Revision is the source revision of the last apply that succeeded.
	Revision string
	// Unfinished is the source revision of a later run, which has failed or is under way.
	Unfinished string
	// Applier is the UID of the Konfiguration that last applied the set, if any has.
	Applier types.UID
	Sources
	Entries map[object.ID]Entry
	Release Release
	History History

	writtenTo types.UID // the parent's UID, once it exists
}

// Command is the Applier of a set that a command has taken over from a Konfiguration.
const Command types.UID = "command"

// Sources is what the guards remember of where the entries came from. Like the targets, each
// field keeps the earlier values while objects of an earlier source remain.
type Sources struct {
	Origins  []string `json:"origins,omitempty"`
	Clusters []string `json:"clusters,omitempty"` // the names that objects were selected by
	Files    FileSet  `json:"files,omitempty"`    // that plugins read, and that were not empty
}

// State says what an Entry's other fields mean.
type State string

// The states of an entry.
const (
	Applied State = ""        // all fields describe the object as last applied
	Pending State = "pending" // a write may or may not have reached the object
	Leaving State = "leaving" // a run has set out to delete or release the object
	Ignored State = "ignored" // the object exists, and its content is not ours
	Home    State = "home"    // the parent's Namespace, which the source does not declare
	Hook    State = "hook"    // a hook may have left the object behind
)

// Entry is the record of one object.
type Entry struct {
	Version string `json:"-"` // the API version that it was applied in
	Plural  string `json:"-"`
	State   State  `json:"s,omitempty"`

	Hash            string `json:"h,omitempty"` // of the desired object
	ResourceVersion string `json:"r,omitempty"`
	Generation      int64  `json:"g,omitempty"`
	// Fields is a hash of the UID and of which fields we own, except spec.replicas. Whoever changes one of our
	// fields takes it from us.
	Fields   string `json:"f,omitempty"`
	Replicas bool   `json:"p,omitempty"` // we own spec.replicas
	// Secret has the fields that held a secret when they were applied.
	Secret secret.Fields `json:"m,omitempty"`
	Job    Job           `json:"j,omitzero"`
	// Found says that the set did not make the object, so that no lookup reads it as the set's own.
	Found bool `json:"o,omitempty"`
}

// Job is what is remembered of a Job that its TTL will remove.
type Job struct {
	UID types.UID `json:"u,omitempty"`
	// Expires is the Unix time before which the TTL cannot have removed it.
	Expires int64     `json:"e,omitempty"`
	Result  JobResult `json:"r,omitempty"`
	// Hash is like the entry's, but stays the same when the Job moves to another file.
	Hash string `json:"h,omitempty"`
}

// JobResult is empty until a Job has been seen to end.
type JobResult string

// The results.
const (
	JobSucceeded JobResult = "succeeded"
	JobFailed    JobResult = "failed"
	JobUnknown   JobResult = "unknown" // it has expired, and left no trace
)

// Equal reports whether two inventories say the same.
func (inv Inventory) Equal(other Inventory) bool {
	return inv.Revision == other.Revision && inv.Unfinished == other.Unfinished && inv.Applier == other.Applier &&
		slices.Equal(inv.Targets, other.Targets) && slices.Equal(inv.Origins, other.Origins) &&
		slices.Equal(inv.Clusters, other.Clusters) && slices.Equal(inv.Files, other.Files) && maps.Equal(inv.Entries, other.Entries) &&
		reflect.DeepEqual(inv.Release, other.Release) && reflect.DeepEqual(inv.History, other.History)
}

// IDs returns the entries' identities in a stable order.
func (inv Inventory) IDs() []object.ID {
	return slices.SortedFunc(maps.Keys(inv.Entries), CompareIDs)
}

// CompareIDs orders by group, kind, namespace and name.
func CompareIDs(a, b object.ID) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// document is an inventory before compression with zstd. Format 2 only adds keys to format 1.
type document struct {
	Set        string    `json:"set"` // so that a copy under another name is refused
	Targets    []string  `json:"targets,omitempty"`
	Revision   string    `json:"revision,omitempty"`
	Unfinished string    `json:"unfinished,omitempty"`
	Applier    types.UID `json:"applier,omitempty"`
	Parent     types.UID `json:"parent,omitempty"` // so that a restored copy is noticed
	Sources
	Release Release `json:"release,omitzero"`
	History History `json:"history,omitzero"`
	Runs    []run   `json:"runs"`
}

// run holds neighbouring entries that differ only in name and content.
type run struct {
	runKey
	Objects []namedEntry `json:"objects"`
}

type runKey struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Plural    string `json:"plural,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

type namedEntry struct {
	Name string `json:"n"`
	Entry
}

func encode(set Set, inv Inventory) ([]byte, error) {
	doc := document{Set: set.String(), Targets: inv.Targets, Revision: inv.Revision, Unfinished: inv.Unfinished, Applier: inv.Applier, Parent: inv.writtenTo, Sources: inv.Sources, Release: inv.Release, History: inv.History}
	for _, id := range inv.IDs() {
		entry := inv.Entries[id]
		key := runKey{id.Group, entry.Version, id.Kind, entry.Plural, id.Namespace}
		if len(doc.Runs) == 0 || doc.Runs[len(doc.Runs)-1].runKey != key {
			doc.Runs = append(doc.Runs, run{runKey: key})
		}
		last := &doc.Runs[len(doc.Runs)-1]
		last.Objects = append(last.Objects, namedEntry{id.Name, entry})
	}
	plain, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	return Compress(plain)
}

// Compress packs a record of a set, with zstd.
func Compress(plain []byte) ([]byte, error) {
	encoder, err := sharedEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(plain, nil), nil
}

var errNewer = errors.New("a later release has written to it")

func decode(set Set, data []byte) (Inventory, error) {
	if len(data) == 0 {
		return Inventory{}, errors.New("it holds no inventory")
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxDecodedSize))
	if err != nil {
		return Inventory{}, err
	}
	defer decoder.Close()
	plain, err := decoder.DecodeAll(data, nil)
	if err != nil {
		return Inventory{}, fmt.Errorf("its inventory does not decompress: %w", err)
	}
	var doc document
	if unknown, err := strict.UnmarshalStrict(plain, &doc, strict.DisallowUnknownFields); err != nil {
		return Inventory{}, fmt.Errorf("its inventory does not parse: %w", err)
	} else if len(unknown) > 0 {
		return Inventory{}, fmt.Errorf("%w: %w", errNewer, unknown[0])
	}
	if doc.Set != set.String() {
		return Inventory{}, fmt.Errorf("its inventory is that of set %q", doc.Set)
	}
	inv := Inventory{Targets: doc.Targets, Revision: doc.Revision, Unfinished: doc.Unfinished, Applier: doc.Applier, writtenTo: doc.Parent, Sources: doc.Sources, Release: doc.Release, History: doc.History, Entries: map[object.ID]Entry{}}
	for _, run := range doc.Runs {
		for _, obj := range run.Objects {
			if run.Kind == "" || run.Version == "" || kube.CheckName(obj.Name) != nil {
				return Inventory{}, errors.New("its inventory has an entry that names no object")
			}
			if !slices.Contains([]State{Applied, Pending, Leaving, Ignored, Home, Hook}, obj.State) {
				return Inventory{}, fmt.Errorf("%w: unknown state %q", errNewer, obj.State)
			}
			obj.Version, obj.Plural = run.Version, run.Plural
			inv.Entries[object.ID{Group: run.Group, Kind: run.Kind, Namespace: run.Namespace, Name: obj.Name}] = obj.Entry
		}
	}
	return inv, nil
}

// CheckSize refuses an inventory that would not fit in its parent.
func CheckSize(set Set, inv Inventory) error {
	data, err := encode(set, inv)
	if err != nil || len(data) <= MaxSize {
		return err
	}
	return problem.New("set %s is too large: the record of its %d objects takes %d KiB, and its parent holds %d KiB", set, len(inv.Entries), len(data)>>10, MaxSize>>10).
		Hint("split it into several sets")
}

// sharedEncoder is made once, since each takes megabytes.
var sharedEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(true), zstd.WithWindowSize(1<<20))
})
