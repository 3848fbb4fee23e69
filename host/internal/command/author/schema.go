package author

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/host/internal/render/policy"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/configs"
)

// Schemas are the files that have a JSON Schema, and the types that they are parsed with.
var Schemas = map[string]reflect.Type{
	"plugins.toml": reflect.TypeFor[manifest.File](), "policy": policy.FileType(),
	"plugin.json": reflect.TypeFor[abi.Descriptor](), "agent.json": reflect.TypeFor[node.Config](),
}

// Schema returns the JSON Schema of a file that [Schemas] lists.
func Schema(name string) ([]byte, error) {
	s := schemaOf(Schemas[name])
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", name
	if version := s.Properties["version"]; version != nil && version.Type == "integer" {
		version.Enum, s.Required = []any{1}, []string{"version"}
	}
	return json.MarshalIndent(s, "", "  ")
}

func schemaOf(t reflect.Type) *jsonschema.Schema {
	text := func() *jsonschema.Schema { return &jsonschema.Schema{Type: "string"} }
	if choices, ok := reflect.Zero(t).Interface().(interface{ Choices() []string }); ok {
		s := text()
		for _, choice := range choices.Choices() {
			s.Enum = append(s.Enum, choice)
		}
		return s
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage](), kind == reflect.Interface:
		return new(jsonschema.Schema)
	case t == reflect.TypeFor[manifest.Keys]():
		return &jsonschema.Schema{Types: []string{"string", "array"}, Items: text()}
	case kind == reflect.Pointer:
		return schemaOf(t.Elem())
	case kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return text()
	case kind == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case kind == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: schemaOf(t.Elem())}
	case kind == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case kind == reflect.Struct:
		return structSchema(t)
	}
	return &jsonschema.Schema{Type: "integer"}
}

func structSchema(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: new(jsonschema.Schema)}}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(cmp.Or(field.Tag.Get("toml"), field.Tag.Get("json")), ","); name != "-" && field.IsExported() {
			s.Properties[cmp.Or(name, field.Name)] = schemaOf(field.Type)
		}
	}
	switch t {
	case reflect.TypeFor[manifest.Var](): // which has a short form
		s.Type, s.Types = "", []string{"string", "object"}
	case reflect.TypeFor[manifest.Step]():
		for _, name := range slices.Sorted(maps.Keys(configs.Types)) {
			s.AllOf = append(s.AllOf, &jsonschema.Schema{
				If:   &jsonschema.Schema{Required: []string{"use"}, Properties: map[string]*jsonschema.Schema{"use": {Enum: []any{name}}}},
				Then: &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"config": schemaOf(configs.Types[name])}},
			})
		}
	}
	return s
}
