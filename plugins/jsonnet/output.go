package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/engine"
)

// writer turns a program's value into items.
type writer struct {
	out    *engine.Output
	source string
}

// flatten finds the objects in nested arrays and objects, in the order of their
// indexes and names. Nulls are skipped. The host expands lists of other kinds.
func (w *writer) flatten(value any, path string) error {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for i, element := range value {
			if err := w.flatten(element, fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		return w.flattenObject(value, path)
	}
	return fmt.Errorf("%s is a %s, not a Kubernetes object\nhint: the result must be objects with apiVersion and kind, in any nest of arrays and objects; hide other fields with ::",
		path, strings.NewReplacer("float64", "number", "json.Number", "number", "bool", "boolean").Replace(fmt.Sprintf("%T", value)))
}

func (w *writer) flattenObject(object abi.Object, path string) error {
	if object["apiVersion"] == nil || object["kind"] == nil {
		if object.APIVersion()+object.Kind() != "" {
			return fmt.Errorf("%s needs both apiVersion and kind to be a Kubernetes object", path)
		}
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if err := w.flatten(object[name], path+"."+name); err != nil {
				return err
			}
		}
		return nil
	}
	if object.Kind() == "List" {
		return w.flatten(object["items"], path+".items")
	}
	if object.Name() == "" && !strings.HasSuffix(object.Kind(), "List") {
		return fmt.Errorf("%s: the %v has no metadata.name", path, object["kind"])
	}

	w.annotate(object)
	return w.out.Add(func(dst []byte) ([]byte, error) { return appendValue(dst, map[string]any(object)), nil })
}

// annotate names the program as the object's source. It leaves alone
// annotations that are null or empty, since the host could not restore them;
// the step is then the source.
func (w *writer) annotate(object abi.Object) {
	metadata, _ := object["metadata"].(map[string]any)
	written, present := metadata["annotations"]
	if annotations, _ := written.(map[string]any); object.Name() != "" && (!present || len(annotations) > 0) {
		object.Set(w.source, "metadata", "annotations", abi.PathAnnotation)
	}
}

func appendValue(dst []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return engine.AppendString(dst, value)
	case bool:
		return strconv.AppendBool(dst, value)
	case json.Number:
		return append(dst, value...)
	case float64:
		if value == math.Floor(value) {
			return strconv.AppendFloat(dst, value, 'f', 0, 64) // as jsonnet prints it
		}
		return strconv.AppendFloat(dst, value, 'g', -1, 64)
	case []any:
		dst = append(dst, '[')
		for i, element := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, element)
		}
		return append(dst, ']')
	case map[string]any:
		names := slices.AppendSeq(make([]string, 0, len(value)), maps.Keys(value))
		slices.Sort(names)
		dst = append(dst, '{')
		for i, name := range names {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(append(engine.AppendString(dst, name), ':'), value[name])
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}
