package lockfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Key is a remote input, as a plugin asks for it.
type Key struct {
	Kind       abi.RemoteKind `toml:"kind"`
	URL        string         `toml:"url"`
	Chart      string         `toml:"chart,omitempty"`
	Ref        string         `toml:"ref,omitempty"`
	Submodules bool           `toml:"submodules,omitempty"`
}

// Describe names the input for a person.
func (k Key) Describe() string {
	return strings.Join(strings.Fields(address.Show(k.URL)+" "+k.Chart+" "+k.Ref), " ")
}

// Input fixes one remote input.
type Input struct {
	Key
	Commit  string       `toml:"commit,omitempty"`  // of a git repository
	Version string       `toml:"version,omitempty"` // of a chart
	Archive string       `toml:"archive,omitempty"` // where a chart repository keeps that version
	Digest  store.Digest `toml:"digest,omitempty"`  // of the file or the archive, or of a packed git tree
	Missing bool         `toml:"missing,omitempty"` // an optional file that is not there

	// Via are the other places that the download led to. A step must be granted
	// them too, so that a pin gives no step more than fetching would.
	Via []string `toml:"via,omitempty"`

	// For are the targets in the lock file's folder that use it.
	For []string `toml:"for"`
}

// Sorted returns inputs in the order that a lock file has them in.
func Sorted(inputs []Input) []Input {
	order := func(i Input) string { return fmt.Sprint(i.URL, "\x00", i.Key) }
	return slices.SortedFunc(slices.Values(inputs), func(a, b Input) int { return strings.Compare(order(a), order(b)) })
}
