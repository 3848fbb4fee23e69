// Package host renders a project through sandboxed plugins, and applies the
// result to a cluster.
//
// [Open] a target, then [Project.Render] it. There is nothing to set up: plugins
// run in copies of the calling program, which this package takes over before
// main starts. The package prints nothing. Fields may be added to its structs.
package host

import (
	"io"

	"github.com/bulkhead/bulkhead/internal/renderflags"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// The kinds of error, for [errors.Is]. An error's text has the cause, and then lines that start with "hint: ".
var (
	// ErrInvalid means that a manifest or an object was refused before anything was written.
	ErrInvalid error = problem.Invalid
	// ErrDenied means that a step asked for more than its grants or the policy allow.
	ErrDenied error = problem.Denied
	// ErrLimit means that a plugin or an input passed a limit of time, memory or size.
	ErrLimit error = problem.Limit
	// ErrGuard means that a prune needs [ApplyOptions.AllowDeletes].
	ErrGuard error = problem.Guard
	// ErrTransient means that a server did not answer, so the same call may succeed later.
	ErrTransient error = problem.Transient
)

// Flags are jsonnet's search paths and variables, kustomize's load restrictor, and a chart's values.
type Flags = renderflags.Values

// Options adjust how a target is opened and rendered. The zero value is what
// `bulkhead render` does with no flags.
type Options struct {
	// Root is the project root, beyond which nothing can be read. If it is
	// empty, it is inferred from the target.
	Root string
	// Pipeline chooses among the pipelines of a manifest, and Vars fills its variables.
	Pipeline string
	Vars     map[string]string
	// Policy is the path of a trusted file that caps what the target may use, and
	// adds validators to it.
	Policy string
	// AllowFetch are URL prefixes that every step may fetch from, and that are
	// downloaded if they are not pinned. With none, a render uses no network.
	AllowFetch []string
	// NoDecrypt leaves SOPS files encrypted, whatever the pipeline says.
	NoDecrypt bool
	// NoCache runs every plugin, and keeps no result. Compiled modules are still kept.
	NoCache bool
	// FixedSeed gives the plugins the random values and the time that a review has. Anyone can compute
	// those, so the objects are only for comparing and inspecting.
	FixedSeed bool

	// Flags say how to render a target that has no plugins.toml, like the flags of `bulkhead render`.
	Flags Flags
	// Namespace is the set's namespace, if the pipeline names none.
	Namespace string

	// Input is YAML or JSON with the objects that the list starts with.
	Input []byte
	// ClusterName is the cluster that is rendered for, if the pipeline names none.
	ClusterName string
	// Node is the machine that is rendered for. Each step is then held to its write list.
	Node *node.Facts

	// Stdin is read for the target "-". If it is nil, os.Stdin is.
	Stdin io.Reader
	// Notify, if set, is given text for a person: why something takes long, and
	// what plugins logged. It is never called twice at once for one project.
	Notify func(text string)
}
