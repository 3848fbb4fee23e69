package render

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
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

	deliverers map[object.ID]*Delivery
	rivals     map[object.ID][2]*Delivery // two that deliver other contents under one name, as to two clusters
}

func newKnownObjects() *knownObjects {
	return &knownObjects{byName: map[object.ID]map[string][]byte{}, names: map[object.ID][]string{}, deliverers: map[object.ID]*Delivery{}, rivals: map[object.ID][2]*Delivery{}}
}

// add takes the delivery that made the object, or nil for one of the pipeline's own.
func (k *knownObjects) add(id object.ID, obj object.Object, by *Delivery) {
	name, kind := object.ID{Group: id.Group, Kind: id.Kind, Name: id.Name}, object.ID{Group: id.Group, Kind: id.Kind}
	if k.byName[name] == nil {
		k.byName[name], k.names[kind] = map[string][]byte{}, append(k.names[kind], id.Name)
	}
	isDefinition := id.Kind == "CustomResourceDefinition" // of which a reader only asks whether it exists
	if earlier := k.deliverers[id]; earlier != nil && by != nil && earlier != by && !isDefinition && !sameContents(k.byName[name][id.Namespace], obj.JSON) {
		k.rivals[id] = [2]*Delivery{earlier, by}
	}
	k.byName[name][id.Namespace], k.deliverers[id] = obj.JSON, by
	k.size += size.Bytes(len(obj.JSON))
}

// sameContents compares two objects without their metadata, in which each names its deliverer.
func sameContents(a, b []byte) bool {
	first, _ := object.Decode(a) // an Object holds valid JSON
	second, _ := object.Decode(b)
	delete(first, "metadata")
	delete(second, "metadata")
	return reflect.DeepEqual(first, second)
}

// doubts describes each object that some lookups have named and that exists twice.
func (k *knownObjects) doubts(lookups map[abi.Lookup]string) (doubts []string) {
	for id, by := range k.rivals {
		for query := range lookups {
			if object.Group(query.APIVersion) == id.Group && query.Kind == id.Kind && query.Name == id.Name && cmp.Or(query.Namespace, id.Namespace) == cmp.Or(id.Namespace, query.Namespace) {
				doubts = append(doubts, fmt.Sprintf("it uses %s, which %s and %s both deliver, with other contents; only the second is used", id, by[0].ID, by[1].ID))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(doubts)))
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
