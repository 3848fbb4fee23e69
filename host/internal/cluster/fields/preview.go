package fields

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Preview removes from object what the apply after the transfer will remove,
// and reports whether there was any such field. A dry run cannot show this,
// since it cannot build on another dry run. Declared must be set.
func (t Transfer) Preview(entries []metav1.ManagedFieldsEntry, object map[string]any) bool {
	ours, _, others := t.divide(entries)
	staying := t.Declared
	for _, entry := range others {
		staying = staying.Union(of(entry))
	}
	leaves, removed := ours.Leaves(), false
	for path := range ours.All() {
		isItem := path[len(path)-1].FieldName == nil
		if (isItem || leaves.Has(path)) && !isListKey(path) && !touches(staying, path) {
			remove(object, path)
			removed = true
		}
	}
	return removed
}

// isListKey reports whether path is a field that identifies its list item.
func isListKey(path fieldpath.Path) bool {
	if len(path) < 2 || path[len(path)-2].Key == nil || path[len(path)-1].FieldName == nil {
		return false
	}
	return slices.ContainsFunc(*path[len(path)-2].Key, func(f value.Field) bool { return f.Name == *path[len(path)-1].FieldName })
}

// touches reports whether set has path, or anything below it.
func touches(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}

// remove returns node without what is at path.
func remove(node any, path fieldpath.Path) any {
	switch node := node.(type) {
	case map[string]any:
		if name := path[0].FieldName; name != nil && len(path) == 1 {
			delete(node, *name)
		} else if name != nil && node[*name] != nil {
			node[*name] = remove(node[*name], path[1:])
		}
	case []any:
		at := slices.IndexFunc(node, func(item any) bool { return selects(path[0], item) })
		if at >= 0 && len(path) == 1 {
			return slices.Delete(node, at, at+1)
		} else if at >= 0 {
			node[at] = remove(node[at], path[1:])
		}
	}
	return node
}

func selects(element fieldpath.PathElement, item any) bool {
	if element.Value != nil {
		return value.Equals(*element.Value, value.NewValueInterface(item))
	}
	fields, ok := item.(map[string]any)
	return ok && element.Key != nil && !slices.ContainsFunc(*element.Key, func(key value.Field) bool {
		return !value.Equals(key.Value, value.NewValueInterface(fields[key.Name]))
	})
}

// KeepOurs removes from object all but its identity and the fields that we own.
func KeepOurs(meta *metav1.ObjectMeta, object map[string]any) {
	keep(object, Ours(meta).Union(fieldpath.NewSet(
		fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"),
		fieldpath.MakePathOrDie("metadata", "name"), fieldpath.MakePathOrDie("metadata", "namespace"),
	)))
}

// keep returns node with only what set has. A field with no parts of its own in
// the set is owned whole.
func keep(node any, set *fieldpath.Set) any {
	if set.Empty() {
		return node
	}
	switch node := node.(type) {
	case map[string]any:
		for name, child := range node {
			if element := (fieldpath.PathElement{FieldName: &name}); touches(set, fieldpath.Path{element}) {
				node[name] = keep(child, set.WithPrefix(element))
			} else {
				delete(node, name)
			}
		}
	case []any:
		var kept []any
		var elements []fieldpath.PathElement
		set.Iterate(func(path fieldpath.Path) { elements = append(elements, path[0]) })
		for _, item := range node {
			if at := slices.IndexFunc(elements, func(e fieldpath.PathElement) bool { return selects(e, item) }); at >= 0 {
				kept = append(kept, keep(item, set.WithPrefix(elements[at])))
			}
		}
		return kept
	}
	return node
}
