package main

import (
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
	large  largeIntegers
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
		path, strings.NewReplacer("float64", "number", "bool", "boolean").Replace(fmt.Sprintf("%T", value)))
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
	err := w.out.Add(func(dst []byte) ([]byte, error) { return w.appendValue(dst, map[string]any(object), "") })
	if err != nil {
		return fmt.Errorf("%s %s: %w", object.Kind(), object.Name(), err)
	}
	return nil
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

func (w *writer) appendValue(dst []byte, value any, field string) (_ []byte, err error) {
	switch value := value.(type) {
	case string:
		return engine.AppendString(dst, value), nil
	case bool:
		return strconv.AppendBool(dst, value), nil
	case float64:
		return w.appendNumber(dst, value, field)
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(value) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = w.appendValue(dst, value[i], field)
		}
		return append(dst, ']'), err
	case map[string]any:
		names := slices.AppendSeq(make([]string, 0, len(value)), maps.Keys(value))
		slices.Sort(names)
		dst = append(dst, '{')
		for i := 0; i < len(names) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = w.appendValue(append(engine.AppendString(dst, names[i]), ':'), value[names[i]], names[i])
		}
		return append(dst, '}'), err
	}
	return append(dst, "null"...), nil
}

func (w *writer) appendNumber(dst []byte, number float64, field string) ([]byte, error) {
	if large, ok := w.large[number]; ok {
		if large.ambiguous || !large.fields[field] {
			return nil, large.refusal(field)
		}
		return append(dst, large.digits...), nil
	}
	if number == math.Floor(number) {
		return strconv.AppendFloat(dst, number, 'f', 0, 64), nil // as jsonnet prints it
	}
	return strconv.AppendFloat(dst, number, 'g', -1, 64), nil
}
