package kinds

import (
	"embed"
	"errors"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// tableDir has kinds.txt, from build/plugins. Its lines are tab-separated, so
// that only the types in use are decoded:
//
//	type  NAME        JSON of a goType
//	kind  APIVERSION  KIND  NAMESPACED  REMOVED-IN  NAME
//
//go:embed table
var tableDir embed.FS

// goType is one of Kubernetes' Go types. The name of a type is that of a scalar,
// "any", "[]" or "{}" before that of the elements, or "apps/v1.Deployment".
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
	text, err := tableDir.ReadFile("table/kinds.txt")
	if err != nil {
		return errors.New("this plugin was built without Kubernetes' types\nhint: build it with `make build`")
	}
	t := &table{encoded: map[string]string{}, decoded: map[string]*goType{}}
	for line := range strings.Lines(string(text)) {
		switch parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); parts[0] {
		case "type":
			t.encoded[parts[1]] = parts[2]
		case "kind":
			gvk := schema.FromAPIVersionAndKind(parts[1], parts[2])
			c.kinds[gvk] = &Kind{Resource: plural(gvk.Kind), Namespaced: parts[3] == "true", RemovedIn: parts[4], form: builtIn{t, parts[5]}}
		}
	}
	return nil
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
