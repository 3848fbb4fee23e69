// Package provenance holds what a render found out about its own source, so that an apply can
// tell an edit from a source that is incomplete, or is another project's.
package provenance

import "context"

// Source describes where a list of objects came from. Its paths are from the project root.
type Source struct {
	// Origin names the project: its git remote, or else its place. Empty claims nothing.
	Origin  string
	Cluster Cluster
	// Files are those that plugins read, and that were not empty.
	Files []string
	Gaps  []Gap
	// MoreGaps, if set, finds those that take time to find.
	MoreGaps func(context.Context) []Gap
	// Decrypted says that the render was to decrypt its files.
	Decrypted bool
}

// Cluster is the name that a step selected objects by. It is zero if no step asked for one.
type Cluster struct {
	Name string
	// Known are the names of the Cluster objects that the step was given.
	Known []string
}

// Gap is a file or a folder that gave nothing, and looks as if it should have.
type Gap struct {
	Path   string
	Reason string // which follows the path in a sentence
}
