package object

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Read returns the objects of a YAML or JSON file, as kubectl would read them.
// Lists are flattened, and empty documents are skipped.
func Read(source string, data []byte) ([]Object, error) {
	return read(source, data, kubectlDialect, false)
}

func read(source string, data []byte, d dialect, keepsYAML bool) ([]Object, error) {
	data, err := text.Decode(data)
	var documents []document
	if err == nil {
		documents, err = parse(data, d)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text.OneLine(source), err)
	}
	var objects []Object
	for _, document := range documents {
		if document.kind == nullKind {
			continue
		}
		err := flatten(&document.value, func(v *value) error {
			if err := checkWritten(v); err != nil {
				return err
			}
			object, err := newObject(v, source)
			if keepsYAML && v == &document.value {
				object.Written = document.written()
			}
			objects = append(objects, object)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", text.OneLine(source), document.line, err)
		}
	}
	return objects, nil
}

// ReadConfig returns the JSON of the single document in a function's
// configuration file, and whether that is a whole object, with a kind.
func ReadConfig(data []byte) (config []byte, isObject bool, err error) {
	if data, err = text.Decode(data); err != nil {
		return nil, false, err
	}
	documents, err := parse(data, kyamlDialect)
	if err != nil {
		return nil, false, err
	}
	documents = slices.DeleteFunc(documents, func(d document) bool { return d.kind == nullKind })
	if len(documents) != 1 || documents[0].kind != mapKind {
		return nil, false, errors.New("the file must hold exactly one map")
	}
	return documents[0].appendJSON(nil), documents[0].get("kind").scalar() != "", nil
}

// flatten visits v, or each object in it if it is a list.
func flatten(v *value, visit func(*value) error) error {
	elements := v.items
	if v.kind != listKind {
		if !isList(v) {
			return visit(v)
		}
		elements = v.get("items").items
	}
	// The API server leaves apiVersion and kind out of the items of a typed list.
	itemKind := strings.TrimSuffix(v.get("kind").scalar(), "List")
	for i := range elements {
		item := &elements[i]
		if itemKind != "" && item.is(mapKind) && item.get("kind") == nil && item.get("apiVersion") == nil {
			item.set(stringMember("apiVersion", v.get("apiVersion").scalar()))
			item.set(stringMember("kind", itemKind))
		}
		if err := flatten(item, visit); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

// isList tells a list of objects from a custom resource whose kind happens to
// end in "List". Mistaking the second for the first would drop it.
func isList(v *value) bool {
	kind, items := v.get("kind").scalar(), v.get("items")
	if !strings.HasSuffix(kind, "List") || items == nil || !items.is(listKind) && !items.is(nullKind) {
		return false
	}
	if kind == "List" || v.get("metadata", "name").scalar() == "" {
		return true
	}
	return len(items.items) > 0 && !slices.ContainsFunc(items.items, func(item value) bool {
		return item.get("apiVersion") == nil || item.get("kind") == nil || item.get("metadata") == nil
	})
}

// checkWritten holds an object from a file to kubectl's rules.
// Plugins' objects are spared, because kustomize prints such objects.
func checkWritten(v *value) error {
	if v.get("kind").scalar() == "Kustomization" && v.get("metadata", "name") == nil {
		return problem.New("this is a kustomization, not an object").Hint("name its folder as the target, or in a kustomize step")
	}
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		if field := v.get(path...); !field.is(stringKind) && !field.is(nullKind) {
			return problem.New("%s is %s, not a string", strings.Join(path, "."), field.kind).Hint("put it in quotes")
		}
	}
	if kind := v.get("kind").scalar(); kind != "" && v.get("apiVersion").scalar() == "" {
		return fmt.Errorf("the %s has no apiVersion", kind)
	}
	return nil
}

func newObject(v *value, source string) (Object, error) {
	if v.kind != mapKind {
		return Object{}, fmt.Errorf("found %s where a Kubernetes object should be", v.kind)
	}
	object := Object{
		APIVersion: strings.Clone(v.get("apiVersion").scalar()),
		Kind:       strings.Clone(v.get("kind").scalar()),
		Namespace:  strings.Clone(v.get("metadata", "namespace").scalar()),
		Name:       strings.Clone(v.get("metadata", "name").scalar()),
		Source:     source,
	}
	switch {
	case object.Kind == "":
		return Object{}, problem.New("not a Kubernetes object: it has no kind").Hint("every object needs apiVersion, kind and metadata.name")
	case object.Name == "" && v.get("metadata", "generateName") != nil:
		return Object{}, problem.New("the %s has no metadata.name", object.Kind).Hint("generateName makes a new object each time, which cannot be tracked; give it a name")
	case object.Name == "":
		return Object{}, fmt.Errorf("the %s has no metadata.name", object.Kind)
	}
	object.JSON = v.appendJSON(nil)
	return object, nil
}
