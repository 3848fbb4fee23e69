package kinds

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bulkhead/bulkhead/plugins/internal/kindtable"
)

// goType is one of Kubernetes' Go types. A type's name is a scalar's name,
// "any", "[]" or "{}" followed by the element type, or a name such as "apps/v1.Deployment".
type goType struct {
	Is     string           `json:"is"` // empty for a struct
	Enum   []string         `json:"enum"`
	Embeds []string         `json:"embeds"`
	Fields map[string]field `json:"fields"`
}

type field struct {
	Type     string `json:"type"`
	Pointer  bool   `json:"pointer"`
	Omit     bool   `json:"omit"`
	OmitZero bool   `json:"omitZero"`
	Required bool   `json:"required"`
	Default  any    `json:"default"`
}

type table struct {
	encoded map[string]string
	decoded map[string]*goType
}

func (c *Catalog) readTable() error {
	listed, types, err := kindtable.Read()
	t := &table{encoded: types, decoded: map[string]*goType{}}
	for _, k := range listed {
		c.kinds[schema.FromAPIVersionAndKind(k.APIVersion, k.Kind)] = &Kind{Resource: plural(k.Kind), Namespaced: k.Namespaced, RemovedIn: k.RemovedIn, form: builtIn{t, k.Type}}
	}
	return err
}

// plural is the rule by which Kubernetes names its own resources.
func plural(kind string) string {
	switch name := strings.ToLower(kind); {
	case name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"):
		return name + "es"
	case strings.HasSuffix(name, "y"):
		return strings.TrimSuffix(name, "y") + "ies"
	default:
		return name + "s"
	}
}

// lookup returns a type, with its embedded fields among its own, and with Is
// followed to a scalar, a list or a map.
func (t *table) lookup(name string) *goType {
	if known := t.decoded[name]; known != nil {
		return known
	}
	found := &goType{Is: name}
	if encoded, ok := t.encoded[name]; ok {
		found = &goType{Fields: map[string]field{}}
		if err := json.Unmarshal([]byte(encoded), found); err != nil {
			panic(err) // the build wrote it
		}
		for _, embedded := range found.Embeds {
			maps.Copy(found.Fields, t.lookup(embedded).Fields)
		}
		if t.encoded[found.Is] != "" {
			same := *t.lookup(found.Is)
			same.Enum = found.Enum
			found = &same
		}
	}
	t.decoded[name] = found
	return found
}
