// Package diff shows how an object changes, with the values of Secrets masked.
package diff

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/linediff"
)

// Side is an object before or after a change. It is nil where it does not exist.
type Side struct {
	Label  string
	Object map[string]any
}

// Unified returns a unified diff of the object as YAML.
func Unified(masker *secret.Masker, id object.ID, before, after Side) (string, error) {
	objects, printed := [2]map[string]any{before.Object, after.Object}, [2]string{}
	for i, name := range []string{"before", "after"} {
		if objects[i] == nil {
			continue
		}
		h := hider{masker: masker, changed: " (" + name + ")", isSecret: id.Group == "" && id.Kind == "Secret"}
		raw, err := json.Marshal(h.object(objects[i], objects[1-i]))
		if err == nil {
			raw, err = object.AppendYAML(nil, raw)
		}
		if err != nil {
			return "", err
		}
		printed[i] = string(raw)
	}
	return linediff.Unified(before.Label+" "+id.String(), after.Label+" "+id.String(), printed[0], printed[1]), nil
}

// hider masks one side of a diff. It works on values, before YAML can fold or
// escape them, and keeps a change visible where masking would erase it.
type hider struct {
	masker   *secret.Masker
	changed  string
	isSecret bool
}

func (h hider) object(obj, other map[string]any) map[string]any {
	hidden := h.node(obj, other).(map[string]any)
	hide := func(key string, path ...string) {
		value, counterpart := object.Field[any](obj, append(path, key)...), object.Field[any](other, append(path, key)...)
		text := secret.Placeholder
		if counterpart != nil && !reflect.DeepEqual(value, counterpart) {
			text += h.changed
		}
		if value != nil {
			object.Field[map[string]any](hidden, path...)[key] = text
		}
	}
	// It repeats a whole earlier manifest, which may hold any old value.
	hide(secret.LastApplied, "metadata", "annotations")
	for _, section := range []string{"data", "stringData"} {
		if !h.isSecret || obj[section] == nil {
			continue
		}
		values, isMap := obj[section].(map[string]any)
		if !isMap {
			hide(section)
			continue
		}
		if hidden[section] = map[string]any{}; len(values) == 0 {
			delete(hidden, section)
		}
		for key := range values {
			hide(key, section)
		}
	}
	if h.isSecret { // it changes with every edit, and tells a reader nothing
		hide("sops")
	}
	return hidden
}

func (h hider) node(node, other any) any {
	switch node := node.(type) {
	case map[string]any:
		hidden := make(map[string]any, len(node))
		for key, value := range node {
			hidden[key] = h.node(value, object.Field[any](other, key))
		}
		return hidden
	case []any:
		others, _ := other.([]any)
		hidden, named := make([]any, len(node)), map[string]any{}
		for _, other := range slices.Backward(others) {
			named[object.Field[string](other, "name")] = other
		}
		for i, item := range node {
			// Its counterpart has the same name or, where items have no names, the same index.
			var counterpart any
			if name := object.Field[string](item, "name"); name != "" {
				counterpart = named[name]
			} else if i < len(others) {
				counterpart = others[i]
			}
			hidden[i] = h.node(item, counterpart)
		}
		return hidden
	case string, int64, json.Number:
		text, otherText := fmt.Sprint(node), fmt.Sprint(other)
		switch masked := h.masker.Mask(text); {
		case masked == text:
		case otherText != text && h.masker.Mask(otherText) == masked:
			return masked + h.changed
		default:
			return masked
		}
	}
	return node
}
