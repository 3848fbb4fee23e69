package object

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
)

// HookKeys are the annotations that make an object a hook. The first that an object has wins. Each key has two
// companions, with the suffixes -weight and -delete-policy.
var HookKeys = []string{"bulkhead.dev/hook", "helm.sh/hook"}

// HookKey returns the first of [HookKeys] that annotations has, or "".
func HookKey(annotations map[string]string) string {
	for _, key := range HookKeys {
		if _, found := annotations[key]; found {
			return key
		}
	}
	return ""
}

// Hook returns the events at which the object is run, as written. It is empty for any other object.
func (o Object) Hook() string {
	if !bytes.Contains(o.JSON, []byte("/hook")) {
		return ""
	}
	_, annotations, _ := o.Metadata() // an object that does not parse has no annotations
	return annotations[HookKey(annotations)]
}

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
