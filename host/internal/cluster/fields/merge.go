package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// owners are the fields that we and others own, beneath one place in an object.
type owners struct{ ours, theirs *fieldpath.Set }

func ownersOf(meta *metav1.ObjectMeta) owners {
	o := owners{fieldpath.NewSet(), fieldpath.NewSet()}
	for _, entry := range meta.ManagedFields {
		if isOurs(entry) {
			o.ours = o.ours.Union(of(entry))
		} else {
			o.theirs = o.theirs.Union(of(entry))
		}
	}
	return o
}

func (o owners) within(element fieldpath.PathElement) owners {
	return owners{o.ours.WithPrefix(element), o.theirs.WithPrefix(element)}
}

func (o owners) onlyOurs(element fieldpath.PathElement) bool {
	return touches(o.ours, fieldpath.Path{element}) && !touches(o.theirs, fieldpath.Path{element})
}

// items returns the keys of a list's owned items. An atomic list has none.
func (o owners) items() (elements []fieldpath.PathElement) {
	for _, set := range []*fieldpath.Set{o.ours, o.theirs} {
		add := func(element fieldpath.PathElement) { elements = append(elements, element) }
		set.Members.Iterate(add)
		set.Children.Iterate(add)
	}
	return elements
}

// Place is a path into an object: map keys and list indexes.
type Place []any

// Merge returns what an apply of wanted would make of live, for when the server refuses the apply. It also
// returns the places of the fields that wanted lacks, which other managers or the server have set.
func Merge(meta *metav1.ObjectMeta, live, wanted map[string]any) (merged map[string]any, undeclared []Place) {
	m := new(merger)
	return m.maps(nil, live, wanted, ownersOf(meta)), m.undeclared
}

type merger struct{ undeclared []Place }

func (m *merger) node(at Place, live, wanted any, o owners) any {
	switch live := live.(type) {
	case map[string]any:
		if wanted, ok := wanted.(map[string]any); ok {
			return m.maps(at, live, wanted, o)
		}
	case []any:
		if wanted, ok := wanted.([]any); ok && len(o.items()) > 0 {
			return m.lists(at, live, wanted, o)
		}
	}
	return wanted
}

// rest returns what stays of a value that is not wanted.
func (m *merger) rest(at Place, live any, o owners) any {
	m.undeclared = append(m.undeclared, at)
	switch live := live.(type) {
	case map[string]any:
		return new(merger).maps(nil, live, nil, o)
	case []any:
		return new(merger).lists(nil, live, nil, o)
	}
	return live
}

func (m *merger) maps(at Place, live, wanted map[string]any, o owners) map[string]any {
	merged := map[string]any{}
	for key, value := range wanted {
		merged[key] = m.node(append(slices.Clip(at), key), live[key], value, o.within(Path(key)[0]))
	}
	for key, value := range live {
		if _, declared := wanted[key]; !declared && !o.onlyOurs(Path(key)[0]) {
			merged[key] = m.rest(append(slices.Clip(at), key), value, o.within(Path(key)[0]))
		}
	}
	return merged
}

func (m *merger) lists(at Place, live, wanted []any, o owners) []any {
	merged, elements := append([]any{}, wanted...), o.items()
	for _, item := range live {
		known := slices.IndexFunc(elements, func(e fieldpath.PathElement) bool { return selects(e, item) })
		if known < 0 {
			merged = append(merged, item)
			continue
		}
		element := elements[known]
		if i := slices.IndexFunc(wanted, func(other any) bool { return declares(element, other) }); i >= 0 {
			merged[i] = m.node(append(slices.Clip(at), i), item, wanted[i], o.within(element))
		} else if !o.onlyOurs(element) {
			merged = append(merged, m.rest(append(slices.Clip(at), len(merged)), item, o.within(element)))
		}
	}
	return merged
}

// declares is like selects, for an item of a source, which may leave a port's protocol to the server.
func declares(element fieldpath.PathElement, item any) bool {
	fields, isMap := item.(map[string]any)
	if !isMap || element.Key == nil {
		return selects(element, item)
	}
	return !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		given := fields[key.Name]
		if given == nil && key.Name == "protocol" {
			given = "TCP"
		}
		return !value.Equals(key.Value, value.NewValueInterface(given))
	})
}

// Emptied reports whether wanted has an empty map or list in which we own something now. An apply
// would leave a null there.
func Emptied(meta *metav1.ObjectMeta, wanted map[string]any) bool {
	return visitOwned(Ours(meta), wanted, func(node any, beneath *fieldpath.Set) bool {
		switch node := node.(type) {
		case map[string]any:
			return len(node) == 0 && !beneath.Empty()
		case []any:
			return len(node) == 0 && !beneath.Empty()
		}
		return false
	})
}

// DropTheirs removes from wanted the chosen fields that another manager owns and we do not.
func DropTheirs(meta *metav1.ObjectMeta, wanted map[string]any, chosen func(key string, value any) bool) {
	o := ownersOf(meta)
	visitOwned(o.theirs.Difference(o.ours), wanted, func(node any, beneath *fieldpath.Set) bool {
		fields, _ := node.(map[string]any)
		for key, value := range fields {
			if chosen(key, value) && beneath.Has(Path(key)) {
				delete(fields, key)
			}
		}
		return false
	})
}

// visitOwned visits each part of a source in which a set has fields, until a visit returns true.
func visitOwned(set *fieldpath.Set, node any, visit func(node any, beneath *fieldpath.Set) bool) (found bool) {
	found = visit(node, set)
	set.Children.Iterate(func(element fieldpath.PathElement) {
		var child any
		switch node := node.(type) {
		case map[string]any:
			if element.FieldName != nil {
				child = node[*element.FieldName]
			}
		case []any:
			if i := slices.IndexFunc(node, func(item any) bool { return declares(element, item) }); i >= 0 {
				child = node[i]
			}
		}
		found = found || child != nil && visitOwned(set.WithPrefix(element), child, visit)
	})
	return found
}
