package inventory

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// FileSet holds short hashes of paths, in order.
type FileSet []uint32

func hashOfPath(path string) uint32 {
	sum := sha256.Sum256([]byte(path))
	return binary.BigEndian.Uint32(sum[:])
}

// With returns the set with more paths in it.
func (s FileSet) With(paths ...string) FileSet {
	all := slices.Clone(s)
	for _, path := range paths {
		all = append(all, hashOfPath(path))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Has reports whether the set has a path.
func (s FileSet) Has(path string) bool {
	_, found := slices.BinarySearch(s, hashOfPath(path))
	return found
}
