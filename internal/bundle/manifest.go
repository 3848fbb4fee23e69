// Package bundle reads and writes the one file that crosses an air gap.
// docs/bundles.md describes the format.
package bundle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/store"
)

const formatVersion = 1

// Kind says what a bundle is for.
type Kind string

// The kinds.
const (
	ForNode        Kind = "node"
	ForApplication Kind = "application"
)

// Manifest names everything in a bundle by its digest. It is what is signed.
type Manifest struct {
	Version      int    `json:"version"`
	Kind         Kind   `json:"kind"`
	Architecture string `json:"architecture"`

	// Target is the pipeline's path among the project's files. It is empty for a
	// node's default pipeline.
	Target   string            `json:"target,omitempty"`
	Pipeline string            `json:"pipeline,omitempty"`
	Revision string            `json:"revision,omitempty"`
	Origin   string            `json:"origin,omitempty"` // the project's git remote
	Vars     map[string]string `json:"vars,omitempty"`   // those that were given, for the manifest's variables

	Project   []File       `json:"project,omitempty"`
	Downloads []store.Blob `json:"downloads,omitempty"` // the plugins and inputs that its lock file pins

	// Artifacts are keyed by a kind and a source: "image registry.example/web:1".
	Artifacts map[string]Artifact `json:"artifacts,omitempty"`
}

// File is one of a project or of an artifact. With no digest it is a folder, or a link.
type File struct {
	Name string `json:"name"`
	store.Blob
	Executable bool   `json:"executable,omitempty"`
	Link       string `json:"link,omitempty"`

	// MediaType is set for the parts of an image, of which the last is its root.
	MediaType string `json:"mediaType,omitempty"`
}

// Artifact is the files that one source gave.
type Artifact []File

// Blobs returns all contents, once each, in the order that the bundle has them.
func (m *Manifest) Blobs() []store.Blob {
	blobs := slices.Clone(m.Downloads)
	for _, file := range slices.Concat(append(slices.Collect(maps.Values(m.Artifacts)), m.Project)...) {
		if file.Digest != "" {
			blobs = append(blobs, file.Blob)
		}
	}
	slices.SortFunc(blobs, func(a, b store.Blob) int { return cmp.Compare(a.Digest, b.Digest) })
	return slices.Compact(blobs)
}
