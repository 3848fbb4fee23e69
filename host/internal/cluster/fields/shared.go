package fields

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Leave edits wanted so that applying it neither changes nor takes ownership of the field at a JSON pointer's
// steps. Anything there that we still own gets its live value, since omitting it would remove it.
func Leave(meta *metav1.ObjectMeta, live, wanted map[string]any, steps []string) {
	leave(live, wanted, steps, ownersOf(meta))
}

// leave returns what stands in for wanted, or nil for nothing.
func leave(live, wanted any, steps []string, o owners) any {
	if len(steps) == 0 {
		return keep(clone(live), o.ours)
	}
	descend := func(element fieldpath.PathElement, live, wanted any) any {
		if at := (fieldpath.Path{element}); len(steps) == 1 && !touches(o.ours, at) && (touches(o.theirs, at) || !o.ours.Empty()) {
			return nil
		}
		return leave(live, wanted, steps[1:], o.within(element))
	}
	switch wanted := wanted.(type) {
	case nil: // the map above the field has left the source
		if _, isMap := live.(map[string]any); isMap && (!o.ours.Empty() || o.theirs.Empty()) {
			if kept := leave(live, map[string]any{}, steps, o); !isEmpty(kept) {
				return kept
			}
		}
	case map[string]any:
		key := steps[0]
		liveMap, _ := live.(map[string]any)
		if wanted[key] = descend(fieldpath.PathElement{FieldName: &key}, liveMap[key], wanted[key]); wanted[key] == nil {
			delete(wanted, key)
		}
	case []any:
		i, err := strconv.Atoi(steps[0])
		if err != nil || i < 0 || i >= len(wanted) {
			break
		}
		element, item := o.counterpart(live, wanted, i)
		if item == nil { // it is being created
			break
		} else if wanted[i] = descend(element, item, wanted[i]); wanted[i] == nil {
			return slices.Delete(wanted, i, i+1)
		}
	}
	return wanted
}

// counterpart returns the live item that matches wanted[i]: by key, or by position if the list has no keys.
func (o owners) counterpart(live any, wanted []any, i int) (fieldpath.PathElement, any) {
	items, _ := live.([]any)
	for _, element := range o.items() {
		if at := slices.IndexFunc(items, func(item any) bool { return selects(element, item) }); at >= 0 && declares(element, wanted[i]) {
			return element, items[at]
		}
	}
	if len(o.items()) > 0 || i >= len(items) {
		return fieldpath.PathElement{Index: &i}, nil
	}
	return fieldpath.PathElement{Index: &i}, items[i]
}

func clone(node any) any {
	switch node := node.(type) {
	case map[string]any:
		copied := maps.Clone(node)
		for key, value := range copied {
			copied[key] = clone(value)
		}
		return copied
	case []any:
		copied := slices.Clone(node)
		for i, item := range copied {
			copied[i] = clone(item)
		}
		return copied
	}
	return node
}

// Drifted is a field that we applied, and that someone has changed or removed since.
type Drifted struct {
	Field string `json:"field"`
	// Manager wrote it at Time. Nobody is on record for a field that was removed.
	Manager string    `json:"manager,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

// Drifts compares a live object with what was applied. Numbers must be of the same types in both.
func Drifts(meta *metav1.ObjectMeta, live, applied map[string]any) (drifts []Drifted) {
	var visit func(path fieldpath.Path, live, applied any, o owners)
	child := func(path fieldpath.Path, element fieldpath.PathElement, live, applied any, o owners) {
		path = append(slices.Clone(path), element)
		if inner := o.within(element); live != nil && (!inner.ours.Empty() || !inner.theirs.Empty()) {
			visit(path, live, applied, inner)
		} else if !touches(o.ours, fieldpath.Path{element}) && !isEmpty(applied) && fmt.Sprint(live) != fmt.Sprint(applied) {
			drifts = append(drifts, writerOf(meta, path))
		}
	}
	visit = func(path fieldpath.Path, live, applied any, o owners) {
		switch applied := applied.(type) {
		case map[string]any:
			liveMap, _ := live.(map[string]any)
			for _, key := range slices.Sorted(maps.Keys(applied)) {
				child(path, fieldpath.PathElement{FieldName: &key}, liveMap[key], applied[key], o)
			}
		case []any:
			for i, item := range applied {
				element, liveItem := o.counterpart(live, applied, i)
				child(path, element, liveItem, item, o)
			}
		}
	}
	visit(nil, live, applied, ownersOf(meta))
	return drifts
}

func isEmpty(node any) bool {
	switch node := node.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(node)), func(value any) bool { return !isEmpty(value) })
	case []any:
		return len(node) == 0
	}
	return node == nil
}

func writerOf(meta *metav1.ObjectMeta, path fieldpath.Path) Drifted {
	d := Drifted{Field: strings.TrimPrefix(path.String(), ".")}
	for _, entry := range meta.ManagedFields {
		if at := cmp.Or(entry.Time, new(metav1.Time)).UTC(); !isOurs(entry) && touches(of(entry), path) && !at.Before(d.Time) {
			d.Manager, d.Time = entry.Manager, at
		}
	}
	return d
}
