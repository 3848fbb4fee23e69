// Package ballast spares the start of the program its collections, each of which costs about a millisecond. It imports
// nothing, so it is initialized first.
package ballast

// The collector lets the heap double, and counts this. Nothing touches it, so it takes no real memory.
var ballast []byte //nolint:unused // only its size matters

func init() { ballast = make([]byte, 24<<20) }

// Drop ends that, so that a long run keeps no more garbage than it otherwise would.
func Drop() { ballast = nil }
