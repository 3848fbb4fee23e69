package provenance

import "github.com/bulkhead/bulkhead/host/internal/object"

// Facts are what a set tells the steps that render one of its revisions. With the same facts, the same
// source renders the same objects again.
type Facts struct {
	Number  int   `json:"number,omitempty"`
	Time    int64 `json:"time,omitempty"` // in Unix seconds
	Install bool  `json:"install,omitempty"`
	// Found has the set's own objects that lookups found, by their resource ids, with the keys of their data.
	Found map[string][]string `json:"found,omitempty"`
}

// Seed is where a set's random values come from.
type Seed struct {
	Secret []byte `json:"secret,omitempty"`
	// Shares name a Secret in each other namespace that the set has Secrets in. Each holds a further part
	// of the seed, so that whoever can read only the parent cannot compute their values.
	Shares map[string]string `json:"shares,omitempty"`
}

// Release is what a render took from the set that it is for.
type Release struct {
	Facts Facts
	Seed  Seed
	// Reseeded says that the seed is no longer that of the last revision.
	Reseeded bool
	// Parent is the version of the set's parent that the render saw.
	Parent string
	// Placed says that a step was told the set's namespace.
	Placed bool
	// Secrets are the Secrets that lookups returned.
	Secrets []object.Object
	// Inherited are the objects that another tool's records list, and Records are the Secrets that hold those records.
	Inherited []object.Object
	Records   []object.ID
	// StandIns, if set, are the objects with fixed values in place of the random ones and the time.
	StandIns []object.Object
}
