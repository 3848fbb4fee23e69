package builtin

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

func TestTheEmbeddedSourcesGiveTheEmbeddedPlugins(t *testing.T) {
	for _, name := range Names {
		if slices.Contains(Functions, name) {
			name = CatalogModule
		}
		embedded, err := Describe(name)
		if err != nil || embedded.FromSource {
			t.Fatalf("%s is not embedded (%v); run `make plugins`", name, err)
		}
		described, err := describeSource(name)
		if embedded.Descriptor.ConfigSchema, described.Descriptor.ConfigSchema = nil, nil; err != nil || !reflect.DeepEqual(described.Descriptor, embedded.Descriptor) {
			t.Errorf("%s: got %+v, %v; want %+v", name, described.Descriptor, err, embedded.Descriptor)
		}
	}
	// This one has a patched engine, and files of its own.
	got, err := build(t.Context(), "jsonnet")
	if want, _ := modules.ReadFile("modules/jsonnet.zst"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the module differs from that of `make plugins` (%v)", err)
	}
}
