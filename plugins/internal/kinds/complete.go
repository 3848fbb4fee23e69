package kinds

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

func (b builtIn) Complete(object map[string]any) error {
	delete(object, "status") // a server resets it on a create
	b.table.complete(object, b.name)
	return nil
}

// complete does to a value what decoding it into its Go type, filling in the
// defaults and encoding it again would. A value of the wrong type stays as it is.
func (t *table) complete(value any, typeName string) any {
	is := t.lookup(typeName).Is
	list, _ := value.([]any)
	members, isMap := value.(map[string]any)
	switch {
	case value == nil:
		return t.zero(typeName)
	case is == "" && isMap:
		t.completeStruct(members, typeName)
	case strings.HasPrefix(is, "[]"):
		for i, element := range list {
			list[i] = t.complete(element, is[2:])
		}
	case strings.HasPrefix(is, "{}"):
		for key, member := range members {
			members[key] = t.complete(member, is[2:])
		}
	case is == "quantity":
		if parsed, err := quantity(value); err == nil {
			return parsed.String()
		}
	}
	return value
}

func (t *table) completeStruct(members map[string]any, typeName string) {
	fields := t.lookup(typeName).Fields
	for name, value := range members {
		if f, known := fields[name]; !known || value == nil || f.Omit && !f.Pointer && t.lookup(f.Type).Is != "" && isEmpty(value, t.lookup(f.Type).Is) {
			delete(members, name)
		}
	}
	if fill := defaults[typeName]; fill != nil {
		fill(members)
	}
	for name, f := range fields {
		is := t.lookup(f.Type).Is
		switch value, set := members[name]; {
		case set:
			members[name] = t.complete(value, f.Type)
		case f.Default != nil && (f.Default != "" || f.Pointer):
			members[name] = runtime.DeepCopyJSONValue(f.Default)
		case f.OmitZero || f.Omit && (f.Pointer || !isStruct(is)):
		case name == "containers" && f.Required: // a server would refuse the Pod, and policies' own tests have such
		case f.Pointer:
			members[name] = nil
		default:
			members[name] = t.zero(f.Type)
		}
	}
}

// isStruct reports whether a Go struct stands behind a type. None counts as empty.
func isStruct(is string) bool {
	return is == "" || is == "quantity" || is == "intOrString" || is == "time"
}

func isEmpty(value any, is string) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return !isStruct(is) && (value == "" || value == false || value == int64(0))
}

func (t *table) zero(typeName string) any {
	switch t.lookup(typeName).Is {
	case "":
		return t.complete(map[string]any{}, typeName)
	case "string":
		return ""
	case "quantity":
		return "0"
	case "bool":
		return false
	case "int32", "int64", "intOrString":
		return int64(0)
	}
	return nil
}
