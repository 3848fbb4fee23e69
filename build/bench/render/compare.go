package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/yaml"
)

// compare holds our output to the native tool's: byte for byte with kustomize,
// and object for object with jsonnet, which prints one nested value.
func compare(native, ours []byte, isJsonnet bool) error {
	if !isJsonnet {
		if !bytes.Equal(native, ours) {
			return errors.New("the output differs from the native tool's")
		}
		return nil
	}
	var value any
	if err := json.Unmarshal(native, &value); err != nil {
		return err
	}
	want, documents := flatten(value), bytes.SplitAfter(ours, []byte("\n---\n"))
	if len(want) != len(documents) {
		return fmt.Errorf("got %d objects, and jsonnet has %d", len(documents), len(want))
	}
	for i, document := range documents {
		var got any
		if err := yaml.Unmarshal(document, &got); err != nil {
			return err
		}
		if !reflect.DeepEqual(got, want[i]) {
			return fmt.Errorf("object %d differs from jsonnet's", i+1)
		}
	}
	return nil
}

func flatten(value any) (objects []any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			objects = append(objects, flatten(element)...)
		}
	case map[string]any:
		if value["kind"] != nil && value["items"] != nil {
			return flatten(value["items"])
		} else if value["kind"] != nil {
			return []any{value}
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			objects = append(objects, flatten(value[name])...)
		}
	}
	return objects
}

// withoutChance leaves out the lines of a text in which two runs of the native tool differ.
func withoutChance(text, one, other []byte) []byte {
	lines, a, b := bytes.SplitAfter(text, []byte("\n")), bytes.SplitAfter(one, []byte("\n")), bytes.SplitAfter(other, []byte("\n"))
	for i := 0; len(a) == len(b) && i < min(len(a), len(lines)); i++ {
		if !bytes.Equal(a[i], b[i]) {
			lines[i] = nil
		}
	}
	return bytes.Join(lines, nil)
}
