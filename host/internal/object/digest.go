package object

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
)

// Digest returns a hash of objects that ignores their order, and the order of their keys.
func Digest(objects ...Object) string {
	sums := make([][sha256.Size]byte, len(objects))
	for i, o := range objects {
		fields, _ := Decode(o.JSON) // an Object holds valid JSON
		sorted, _ := json.Marshal(fields)
		sums[i] = sha256.Sum256(sorted)
	}
	slices.SortFunc(sums, func(a, b [sha256.Size]byte) int { return cmp.Compare(string(a[:]), string(b[:])) })
	all := sha256.New()
	for _, sum := range sums {
		all.Write(sum[:])
	}
	return base64.RawURLEncoding.EncodeToString(all.Sum(nil)[:12])
}
