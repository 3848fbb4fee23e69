package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// itemsVariable is the external variable that holds a transformer's input.
const itemsVariable = "items"

// items is a transformer's input, as jsonnet values.
type items struct {
	values []any
	large  largeIntegers
}

// largeIntegers are the input's integers that a float64 cannot hold, by the
// float64 that jsonnet sees. One comes back exact in a field of the same name.
// Anywhere else it might be the result of arithmetic, so it is refused.
type largeIntegers map[float64]largeInteger

type largeInteger struct {
	digits    string
	fields    map[string]bool
	ambiguous bool // another integer of the input has the same float64
}

// maxExact is the least integer that shares its float64 with another.
const maxExact = 1 << 53

func readItems(encoded []json.RawMessage) (items, error) {
	in := items{values: make([]any, len(encoded)), large: largeIntegers{}}
	for i, data := range encoded {
		var object abi.Object
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&object); err != nil {
			return in, fmt.Errorf("item %d: %w", i+1, err)
		}
		// A program that copies annotations must not copy the host's.
		if annotations, ok := object.Get("metadata", "annotations").(map[string]any); ok {
			delete(annotations, abi.IDAnnotation)
			delete(annotations, abi.PathAnnotation)
			if len(annotations) == 0 {
				delete(object["metadata"].(map[string]any), "annotations")
			}
		}
		in.values[i] = in.large.toFloats(map[string]any(object), "")
	}
	return in, nil
}

func (l largeIntegers) toFloats(value any, field string) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = l.toFloats(member, name)
		}
	case []any:
		for i, element := range value {
			value[i] = l.toFloats(element, field)
		}
	case json.Number:
		digits := value.String()
		f, _ := strconv.ParseFloat(digits, 64) // past the range it is infinite, which jsonnet refuses
		if math.Abs(f) >= maxExact && !strings.ContainsAny(digits, ".eE") {
			known, ok := l[f]
			if !ok {
				known = largeInteger{digits: digits, fields: map[string]bool{}}
			}
			known.ambiguous = known.ambiguous || known.digits != digits
			known.fields[field] = true
			l[f] = known
		}
		return f
	}
	return value
}

func (l largeInteger) refusal(field string) error {
	return fmt.Errorf("%s: the integer %s is too large for jsonnet, and would not come back exact\n"+
		"hint: make it a string, or leave its object out of this step, with exclude", field, l.digits)
}
