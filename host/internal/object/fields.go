package object

import (
	"bytes"
	"encoding/json"
)

// Decode returns an object's JSON as maps, and keeps the digits of every number.
func Decode(raw []byte) (object map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&object)
	return object, err
}

// Field returns what is at a path in a schemaless object, if it is a T.
func Field[T any](node any, path ...string) T {
	for _, key := range path {
		fields, _ := node.(map[string]any)
		node = fields[key]
	}
	value, _ := node.(T)
	return value
}
