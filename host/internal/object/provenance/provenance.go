// Package provenance holds what a render tells an apply beside its objects. With it, an apply can
// tell an edit from a source that is incomplete, is another project's, or is for another cluster.
package provenance

import (
	"context"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Record describes where a list of objects came from. Its paths are from the project root.
type Record struct {
	// Target identifies what was rendered, wherever the project is checked out: its path, and its pipeline.
	Target string
	// Revision is the commit, if one is known. It ends in "-dirty" if the work tree has changes.
	Revision string
	// Origin names the project: its git remote, or else its path. If it is empty, it is not checked.
	Origin      string
	Destination Destination
	Cluster     Cluster
	// Files are the non-empty files that plugins read.
	Files []string
	Gaps  []Gap
	// MoreGaps, if set, finds the gaps that take time to find.
	MoreGaps func(context.Context) []Gap
	// Decrypted says that the render was allowed to decrypt its files.
	Decrypted bool
	// Ciphertext is set if objects were computed from values that were still encrypted.
	Ciphertext *CiphertextError
	// Hazards are what the steps said must not be applied.
	Hazards []Hazard
	// Release is nil unless a step asked about the set.
	Release *Release
	// Random says that a step drew random values. With no Release, the next render draws different ones.
	Random bool
	// Secrets has learned all that was decrypted, also into objects of other kinds. It may be nil.
	Secrets *secret.Masker
}

// Destination is where a source says that its objects go. Any field may be empty.
type Destination struct {
	ApplySet, Namespace, Context string
	// Clusters are the clusters that steps have named, such as a Tanka environment's apiServer.
	Clusters []abi.Destination
	// KubeConfig names the Secret that has the cluster's kubeconfig.
	KubeConfig string
	// NoPrune says that objects which leave the source stay, and NoDelete that all stay when the set goes.
	NoPrune, NoDelete bool
}

// Cluster is the name that a step selected objects by. It is zero if no step asked for one.
type Cluster struct {
	Name string
	// Known are the names of the Cluster objects that the step was given.
	Known []string
}

// Hazard says that an object is not what its source asks for.
type Hazard struct {
	Object object.ID // as its step gave it
	// Namespace, if set, is where the object should go. There is no hazard if it does.
	Namespace string
	Message   string
}

// Gap is a file or a folder that gave nothing, and looks as if it should have.
type Gap struct {
	Path   string
	Reason string // which follows the path in a sentence
}

// CiphertextError says which objects were computed from values that had not been decrypted.
type CiphertextError struct {
	Message string
	// NamesOnly says that they only refer to the generated name of an object that is still encrypted.
	// They can then be written to files, but not applied.
	NamesOnly bool
}

func (e *CiphertextError) Error() string { return e.Message }

// CheckApplicable refuses objects that were computed from ciphertext.
func (r Record) CheckApplicable() error {
	if r.Ciphertext == nil {
		return nil
	}
	return problem.Wrap(r.Ciphertext).Hint("set %s", problem.Decrypt)
}

// CheckWritable is like [Record.CheckApplicable], for objects that go to files. The caller adds a hint.
func (r Record) CheckWritable() error {
	if r.Ciphertext == nil || r.Ciphertext.NamesOnly {
		return nil
	}
	return r.Ciphertext
}
