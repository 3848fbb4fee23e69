package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// itemsVariable is the external variable that holds a transformer's input.
const itemsVariable = "items"

// readItems returns a transformer's input as jsonnet's values.
func readItems(encoded []json.RawMessage) ([]any, error) {
	items := make([]any, len(encoded))
	for i, data := range encoded {
		var object abi.Object
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&object); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		// A program that copies annotations must not copy the host's.
		if annotations, ok := object.Get("metadata", "annotations").(map[string]any); ok {
			delete(annotations, abi.IDAnnotation)
			delete(annotations, abi.PathAnnotation)
			if len(annotations) == 0 {
				delete(object["metadata"].(map[string]any), "annotations")
			}
		}
		items[i] = toFloats(map[string]any(object))
	}
	return items, nil
}

// toFloats converts every number but an integer that a float64 would round. The
// patched engine carries that one through as it is.
func toFloats(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = toFloats(member)
		}
	case []any:
		for i, element := range value {
			value[i] = toFloats(element)
		}
	case json.Number:
		f, _ := value.Float64() // past the range it is infinite, which jsonnet refuses
		if strings.ContainsAny(value.String(), ".eE") || strconv.FormatFloat(f, 'f', 0, 64) == value.String() {
			return f
		}
	}
	return value
}
