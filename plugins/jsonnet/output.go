package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// collector turns a program's value into objects.
type collector struct {
	findsEnvironments     bool
	inProject             bool // of Tanka's, which takes an Environment of any apiVersion for its own
	objects, environments []found
}

// found is an object, and the field that has it.
type found struct {
	abi.Object
	path string
}

// deferred is a value that has not been evaluated.
type deferred = func() (any, error)

// evaluationError is the engine's error from evaluating a deferred value.
type evaluationError struct{ error }

// force evaluates some of an object's fields, if they were deferred.
func force(object abi.Object, names ...string) (err error) {
	for _, name := range names {
		if later, ok := object[name].(deferred); ok {
			if object[name], err = later(); err != nil {
				return evaluationError{err}
			}
		}
	}
	return nil
}

// flatten finds the objects in nested arrays and objects, in the order of their
// indexes and names. Nulls are skipped. The host expands lists of other kinds.
func (c *collector) flatten(value any, path string) error {
	switch value := value.(type) {
	case nil:
		return nil
	case deferred:
		evaluated, err := value()
		if err != nil {
			return evaluationError{err}
		}
		return c.flatten(evaluated, path)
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
	if err := force(object, "apiVersion", "kind"); err != nil {
		return err
	}
	if _, hasData := object["data"].(deferred); c.findsEnvironments && object.Kind() == environmentKind && (hasData && c.inProject || strings.HasPrefix(object.APIVersion(), tankaGroup)) {
		c.environments = append(c.environments, found{object, path})
		return force(object, "metadata")
	}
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
	if err := force(object, slices.Sorted(maps.Keys(object))...); err != nil {
		return err
	}
	if object.Name() == "" && !strings.HasSuffix(object.Kind(), "List") {
		return fmt.Errorf("%s: the %v has no metadata.name", path, object["kind"])
	}
	c.objects = append(c.objects, found{object, path})
	return nil
}

type identity struct{ group, kind, namespace, name string }

func identityOf(o abi.Object) identity {
	return identity{o.APIVersion()[:max(0, strings.Index(o.APIVersion(), "/"))], o.Kind(), o.Namespace(), o.Name()}
}

// withoutCopies keeps the first of equal objects, as kubecfg does. It also returns the identities that still repeat.
func withoutCopies(objects []found) (kept []found, differing map[identity]bool) {
	versions, differing := map[identity][]abi.Object{}, map[identity]bool{}
	for _, o := range objects {
		id := identityOf(o.Object)
		if id.name == "" || !slices.ContainsFunc(versions[id], func(other abi.Object) bool { return reflect.DeepEqual(other, o.Object) }) {
			differing[id], versions[id], kept = len(versions[id]) > 0, append(versions[id], o.Object), append(kept, o)
		}
	}
	return kept, differing
}
