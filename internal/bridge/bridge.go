// Package bridge is what the agent and bundles need of package host, and no other
// program should be promised. That package fills in the functions.
package bridge

import "github.com/bulkhead/bulkhead/internal/store"

// Node makes a pipeline a node's. Both fields are JSON.
type Node struct {
	Config []byte // the item that starts the list
	Facts  []byte
}

// Usage is what rendering a project took.
type Usage struct {
	Root      string          // on disk
	Target    string          // from the root
	Paths     map[string]bool // the files, folders and links that were found, from the root; true if they were read
	Downloads []store.Digest  // all that its lock file pins
}

// Each takes a *host.Project.
var (
	// ForNode must be called before the project is rendered.
	ForNode func(project any, node Node)

	// Used returns what rendering the project has taken so far.
	Used func(project any) (*Usage, error)
)

// Downloads returns the store that renders read.
var Downloads func() (store.Store, error)
