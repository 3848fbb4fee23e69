package secret

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// Fields names places in an object, and none of their values. It has a path on each line. A path is
// like a JSON pointer, but an item of a list is @ and its name, which may be empty.
type Fields string

// Everywhere names every field.
const Everywhere Fields = "*"

// maxFields is the most paths that are listed. More become Everywhere.
const maxFields = 32

// Union returns the places that either names.
func (f Fields) Union(other Fields) Fields {
	if f == "" || f == other {
		return other
	} else if other == "" {
		return f
	}
	return newFields(strings.Split(string(f+"\n"+other), "\n"))
}

func newFields(paths []string) Fields {
	if paths = slices.Compact(slices.Sorted(slices.Values(paths))); len(paths) > maxFields || slices.Contains(paths, string(Everywhere)) {
		return Everywhere
	}
	return Fields(strings.Join(paths, "\n"))
}

// Values returns an object's values in those places.
func (f Fields) Values(obj map[string]any) (values []string) {
	paths := strings.Split(string(f), "\n")
	Walk(obj, func(path []string, value string) {
		if f == Everywhere || slices.Contains(paths, pointer(path)) {
			values = append(values, value)
		}
	})
	return values
}

// Find returns the fields of an object that hold a learned value.
func (m *Masker) Find(obj map[string]any) Fields {
	if m.isEmpty() {
		return ""
	}
	var paths []string
	Walk(obj, func(path []string, value string) {
		if m.Mask(value) != value {
			paths = append(paths, pointer(path))
		}
	})
	return newFields(paths)
}

var escapes = strings.NewReplacer("~", "~0", "/", "~1", "\n", "~2")

func pointer(path []string) string {
	var joined strings.Builder
	for _, step := range path {
		joined.WriteString("/" + escapes.Replace(step))
	}
	return joined.String()
}

// Walk visits each string and each number in a schemaless object, as text. visit must not keep the path.
func Walk(obj map[string]any, visit func(path []string, value string)) {
	walk(obj, make([]string, 0, 16), visit)
}

func walk(node any, path []string, visit func(path []string, value string)) {
	switch node := node.(type) {
	case map[string]any:
		for key, member := range node {
			walk(member, append(path, key), visit)
		}
	case map[string]string:
		for key, member := range node {
			visit(append(path, key), member)
		}
	case []any:
		for _, item := range node {
			walk(item, append(path, "@"+object.Field[string](item, "name")), visit)
		}
	case string:
		visit(path, node)
	case int64, float64, json.Number:
		visit(path, fmt.Sprint(node))
	}
}
