package kinds

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// builtIn is the form of one of Kubernetes' own kinds.
type builtIn struct {
	table *table
	name  string
}

func (b builtIn) Check(object map[string]any) ([]Problem, error) {
	c := checker{table: b.table}
	c.check(object, b.name, "")
	return c.problems, nil
}

// checker holds a value to a Go type, as a server's strict decoding does, and to
// the required fields and the enumerations that the type's comments state.
type checker struct {
	table    *table
	problems []Problem
}

func (c *checker) fail(at, format string, args ...any) {
	c.problems = append(c.problems, Problem{strings.TrimPrefix(at, "."), fmt.Sprintf(format, args...)})
}

func (c *checker) check(value any, typeName, at string) {
	t := c.table.lookup(typeName)
	list, isList := value.([]any)
	members, isMap := value.(map[string]any)
	switch {
	case value == nil || t.Is == "any":
	case t.Is == "" && isMap:
		c.checkStruct(members, typeName, at)
	case strings.HasPrefix(t.Is, "[]") && isList:
		for i, element := range list {
			c.check(element, t.Is[2:], fmt.Sprintf("%s[%d]", at, i))
		}
	case strings.HasPrefix(t.Is, "{}") && isMap:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			c.check(members[key], t.Is[2:], at+"["+key+"]")
		}
	default:
		if fault := checkScalar(value, t); fault != "" {
			c.fail(at, "%s", fault)
		}
	}
}

func (c *checker) checkStruct(members map[string]any, typeName, at string) {
	fields := c.table.lookup(typeName).Fields
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if f, known := fields[name]; known {
			c.check(members[name], f.Type, at+"."+name)
		} else {
			c.fail(at+"."+name, "unknown field%s", suggest(name, slices.Collect(maps.Keys(fields))))
		}
	}
	if typeName == objectMeta {
		c.checkLabels(members, at)
	}
	if strings.HasPrefix(at+".", ".status.") {
		return // a server ignores it
	}

	var missing []string
	for name, f := range fields {
		if f.Required && members[name] == nil && f.Default == nil && !slices.Contains(mayBeLeftOut, typeName+"."+name) {
			missing = append(missing, name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(missing)) {
		switch f := fields[name]; {
		case f.Type == objectMeta || f.Type == "bool":
		case c.table.lookup(f.Type).Is == "" && !f.Pointer: // a server cannot tell it from an empty one
			c.checkStruct(nil, f.Type, at+"."+name)
		default:
			c.fail(at+"."+name, "a required field is missing")
		}
	}
}

const objectMeta = "meta/v1.ObjectMeta"

// mayBeLeftOut are the fields that are marked as required, but that a server
// fills in or accepts empty.
var mayBeLeftOut = []string{"rbac/v1.RoleRef.apiGroup", "core/v1.HTTPHeader.value", "core/v1.Sysctl.value", "scheduling/v1.PriorityClass.value"}

func (c *checker) checkLabels(metadata map[string]any, at string) {
	labels, _ := metadata["labels"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		text, _ := labels[key].(string)
		for _, fault := range append(validation.IsQualifiedName(key), validation.IsValidLabelValue(text)...) {
			fault, _, _ = strings.Cut(fault, " (e.g.")
			c.fail(at+".labels["+key+"]", "%s", fault)
		}
	}
}

// checkScalar returns what is wrong with a value, or "". It quotes only a value
// that cannot be a secret.
func checkScalar(value any, t *goType) string {
	text, isText := value.(string)
	integer, isInteger := value.(int64)
	_, isFraction := value.(float64)
	_, isBool := value.(bool)
	var fits bool
	var want string
	switch t.Is {
	case "string":
		if isText && text != "" && t.Enum != nil && !slices.Contains(t.Enum, text) {
			return fmt.Sprintf("%q is not one of %s", text, strings.Trim(strings.Join(t.Enum, ", "), ", "))
		}
		if fits, want = isText, "a string"; isInteger || isFraction || isBool {
			return "want a string, not " + describe(value) + "; put it in quotes"
		}
	case "bool":
		fits, want = isBool, "true or false"
	case "int32", "intOrString":
		if isInteger && (integer < math.MinInt32 || integer > math.MaxInt32) {
			return "the number does not fit in 32 bits"
		}
		if fits, want = isInteger, "a whole number"; t.Is == "intOrString" {
			fits, want = isInteger || isText, "a whole number or a string"
		}
	case "int64":
		fits, want = isInteger, "a whole number"
	case "float64":
		fits, want = isInteger || isFraction, "a number"
	case "quantity":
		if _, err := quantity(value); isText && err != nil {
			return fmt.Sprintf("%q is not a quantity, such as 500m or 2Gi", text)
		}
		fits, want = isText || isInteger || isFraction, "a quantity"
	case "time":
		if _, err := time.Parse(time.RFC3339, text); isText && err != nil {
			return fmt.Sprintf("%q is not a time, such as 2030-01-02T15:04:05Z", text)
		}
		fits, want = isText, "a time"
	case "bytes":
		if _, err := base64.StdEncoding.DecodeString(text); err != nil {
			return "the value is not base64"
		}
		fits, want = isText, "a string in base64"
	default:
		if want = "a map"; strings.HasPrefix(t.Is, "[]") {
			want = "a list"
		}
	}
	if fits {
		return ""
	}
	return "want " + want + ", not " + describe(value)
}

func quantity(value any) (resource.Quantity, error) {
	return resource.ParseQuantity(strings.TrimSpace(fmt.Sprint(value)))
}

func describe(value any) string {
	switch value.(type) {
	case string:
		return "a string"
	case bool:
		return "true or false"
	case int64:
		return "a number"
	case float64:
		return "a fraction"
	case []any:
		return "a list"
	}
	return "a map"
}
