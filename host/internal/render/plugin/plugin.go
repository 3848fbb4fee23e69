// Package plugin finds a plugin's module, wherever it comes from, and reads what
// it says of itself. It never uses the network.
package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// Plugin is a module, ready to run.
type Plugin struct {
	Module     sandbox.Module
	Descriptor abi.Descriptor // zero if it has none
	Limits     sandbox.Limits // those that a manifest set
	BuiltIn    bool
	Args       []string
	Source     string // a URL, or a path from the project root; empty if no manifest names it
}

// IsBuiltIn reports whether a name or an image refers to a built-in plugin.
func IsBuiltIn(name string) bool { return builtin.Has(name) }

// BuiltIn returns the built-in plugin with that name or image.
func BuiltIn(name string) (*Plugin, error) {
	source, p := name, &Plugin{BuiltIn: true}
	if function, tag := builtin.FunctionOf(name); function != "" {
		name, source, p.Args = function, builtin.CatalogModule, []string{function, tag}
	}
	info, err := builtin.Describe(source)
	p.Module = sandbox.Module{Name: name, Digest: info.Digest, Bytes: func(ctx context.Context, notify func(string)) ([]byte, error) {
		if info.FromSource {
			notify("building the " + name + " plugin with Go, since this program has only its source; that is done once, and can take minutes")
		}
		return builtin.Module(ctx, source)
	}, Code: func() []byte { return builtin.Code(info.Digest) }}
	if p.Descriptor = info.Descriptor; source != name {
		if p.Descriptor.Name = name; name != "starlark" { // which alone reads files
			p.Descriptor.Grants = abi.Grants{}
		}
	}
	return p, err
}

// FromModule makes a plugin from a module's bytes, and reads its descriptor.
func FromModule(name string, module []byte) (*Plugin, error) {
	file, err := wasmfile.Parse(module)
	if err != nil {
		return nil, err
	}
	p := &Plugin{Module: sandbox.Module{Name: name, Digest: store.DigestOf(module).Hex(), Bytes: func(context.Context, func(string)) ([]byte, error) { return module, nil }}}
	section := file.Custom(abi.DescriptorSection)
	if section == nil {
		return p, nil
	}
	err = json.Unmarshal(section, &p.Descriptor)
	switch {
	case p.Descriptor.ABI > abi.Version:
		return nil, problem.New("the plugin needs version %d of the ABI, and this Bulkhead has version %d", p.Descriptor.ABI, abi.Version).Hint("upgrade Bulkhead")
	case err != nil:
		return nil, fmt.Errorf("its %s section is malformed: %w", abi.DescriptorSection, err)
	}
	return p, nil
}

// CompileSchema reads a descriptor's schema. No reference may leave it.
func CompileSchema(encoded json.RawMessage) (*jsonschema.Resolved, error) {
	if err := checkReferences(encoded); err != nil {
		return nil, err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(encoded, &schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}

// CheckConfig holds a functionConfig's settings to the plugin's schema: its spec,
// or its data if it is a ConfigMap. No config counts as an empty one.
func (p *Plugin) CheckConfig(functionConfig []byte) error {
	if p.Descriptor.ConfigSchema == nil {
		return nil
	}
	schema, err := CompileSchema(p.Descriptor.ConfigSchema)
	if err != nil {
		return fmt.Errorf("the plugin's configSchema is not valid: %w", err)
	}
	var object abi.Object
	if functionConfig != nil {
		if err := json.Unmarshal(functionConfig, &object); err != nil {
			return err
		}
	}
	settings := object["spec"]
	if object.Kind() == "ConfigMap" {
		settings = object["data"]
	}
	if settings == nil {
		settings = map[string]any{}
	}
	if err := schema.Validate(settings); err != nil {
		// The library names every schema on the way to the one that failed.
		cause := err.Error()
		cause = strings.TrimPrefix(cause[max(0, strings.LastIndex(cause, "validating ")):], "validating ")
		cause = strings.NewReplacer("root: ", "", "/properties/", ".", "/items", "[]").Replace(cause)
		return problem.New("the config does not fit the plugin's schema: %s", strings.TrimPrefix(cause, ".")).Hint("`bulkhead plugin inspect` shows the schema")
	}
	return nil
}
