package renderer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Decode reads JSON, and names a field of the wrong type as its file does.
func Decode(what string, data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return fmt.Errorf("%s: %s cannot hold this %s\nhint: text that looks like a number or a boolean needs quotes", what, strings.ToLower(field[:min(1, len(field))])+field[min(1, len(field)):], wrong.Value)
	}
	return err
}
