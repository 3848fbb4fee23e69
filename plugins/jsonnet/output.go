package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// collector turns a program's value into objects.
type collector struct{ objects []abi.Object }

// flatten finds the objects in nested arrays and objects, in the order of their
// indexes and names. Nulls are skipped. The host expands lists of other kinds.
func (c *collector) flatten(value any, path string) error {
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for i, element := range value {
			if err := c.flatten(element, fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		return c.flattenObject(value, path)
	}
	return fmt.Errorf("%s is a %s, not a Kubernetes object\nhint: the result must be objects with apiVersion and kind, in any nest of arrays and objects; hide other fields with ::",
		path, strings.NewReplacer("float64", "number", "json.Number", "number", "bool", "boolean").Replace(fmt.Sprintf("%T", value)))
}

func (c *collector) flattenObject(object abi.Object, path string) error {
	delete(object, "__ksonnet") // that library's own
	if object["apiVersion"] == nil || object["kind"] == nil {
		if object.APIVersion()+object.Kind() != "" {
			return fmt.Errorf("%s needs both apiVersion and kind to be a Kubernetes object", path)
		}
		for _, name := range slices.Sorted(maps.Keys(object)) {
			if err := c.flatten(object[name], path+"."+name); err != nil {
				return err
			}
		}
		return nil
	}
	if object.Kind() == "List" {
		return c.flatten(object["items"], path+".items")
	}
	if object.Name() == "" && !strings.HasSuffix(object.Kind(), "List") {
		return fmt.Errorf("%s: the %v has no metadata.name", path, object["kind"])
	}
	c.objects = append(c.objects, object)
	return nil
}
