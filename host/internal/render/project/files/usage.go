package files

import (
	"iter"
	"maps"

	"github.com/bulkhead/bulkhead/abi"
)

// Use is how far a render went with a path.
type Use int

// The uses.
const (
	Found Use = iota + 1 // only its kind and its size were seen
	Read                 // a file was opened, or a folder was listed
)

// Keep adds what the view has seen to the project's usage. A view that only checked an entry
// of the cache is not kept, since the render may no longer ask for the same files.
func (v *View) Keep() {
	p := v.project
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used == nil {
		p.used = map[string]Use{}
	}
	for name, e := range v.seen {
		if e.err == nil {
			p.used[name] = max(p.used[name], Found)
		}
	}
	for _, name := range v.read {
		p.used[name] = Read
	}
}

// Used returns the paths under the root that were used so far, from the root and free of links.
func (p *Project) Used() map[string]Use {
	p.mu.Lock()
	defer p.mu.Unlock()
	used := map[string]Use{}
	for name, use := range p.used {
		if Within(abi.SourceDir, name) {
			used[FromRoot(name)] = use
		}
	}
	return used
}

// HasRead reports whether a path under the root was read so far.
func (p *Project) HasRead(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used[name] == Read
}

// Touched returns the paths that the view was asked about, whether they exist or not.
func (v *View) Touched() iter.Seq[string] { return maps.Keys(v.seen) }
