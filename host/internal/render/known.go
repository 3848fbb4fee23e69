package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/size"
)

// knownObjects stand in for the cluster, in the lookups of a reader. If two objects have the same
// identity, the later one wins.
type knownObjects struct {
	byName map[object.ID]map[string][]byte // by group, kind and name, and then by namespace
	names  map[object.ID][]string          // by kind
	size   size.Bytes
}

func newKnownObjects() *knownObjects {
	return &knownObjects{byName: map[object.ID]map[string][]byte{}, names: map[object.ID][]string{}}
}

func (k *knownObjects) add(id object.ID, obj object.Object) {
	name, kind := object.ID{Group: id.Group, Kind: id.Kind, Name: id.Name}, object.ID{Group: id.Group, Kind: id.Kind}
	if k.byName[name] == nil {
		k.byName[name], k.names[kind] = map[string][]byte{}, append(k.names[kind], id.Name)
	}
	k.byName[name][id.Namespace] = obj.JSON
	k.size += size.Bytes(len(obj.JSON))
}

// answer treats an object with no namespace as being in every namespace.
func (k *knownObjects) answer(query abi.Lookup) string {
	id, names := object.ID{Group: object.Group(query.APIVersion), Kind: query.Kind}, []string{query.Name}
	if query.Name == "" {
		names = slices.Sorted(slices.Values(k.names[id]))
	}
	var items []string
	for _, id.Name = range names {
		found := k.byName[id]
		for _, namespace := range slices.Sorted(maps.Keys(found)) {
			if query.Namespace == "" || namespace == query.Namespace || namespace == "" && found[query.Namespace] == nil {
				items = append(items, string(found[namespace]))
			}
		}
	}
	return `{"items":[` + strings.Join(items, ",") + `]}`
}

func (k *knownObjects) answersAs(earlier map[abi.Lookup]string) bool {
	for query, answer := range earlier {
		if k.answer(query) != answer {
			return false
		}
	}
	return true
}
