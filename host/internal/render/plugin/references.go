package plugin

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// The limits on a schema with its references in place. It is evaluated outside the sandbox.
const (
	maxSchemaValues = 100_000
	maxSchemaDepth  = 200
)

// checkReferences refuses a schema whose references would never end, or take very long to.
func checkReferences(encoded json.RawMessage) error {
	var root any
	if err := json.Unmarshal(encoded, &root); err != nil {
		return err
	}
	left := maxSchemaValues
	var walk func(node any, depth int) error
	walk = func(node any, depth int) (err error) {
		if left--; left < 0 || depth > maxSchemaDepth {
			return problem.New("with its references in place, it passes the limit of %d values or %d levels", maxSchemaValues, maxSchemaDepth).Hint("a schema cannot refer to itself")
		}
		children, _ := node.([]any)
		members, _ := node.(map[string]any)
		for key, member := range members {
			text, isText := member.(string)
			if key = strings.ToLower(key); isText && (key == "$ref" || key == "$dynamicref" || key == "$id" && depth > 0) {
				path, inside := strings.CutPrefix(text, "#/")
				if member = object.Field[any](root, strings.Split(path, "/")...); key != "$ref" || !inside || member == nil || strings.ContainsAny(path, "~%") {
					return errors.New("a reference must be a $ref to a part of the same schema, such as #/$defs/name")
				}
			}
			children = append(children, member)
		}
		for _, child := range children {
			if err = walk(child, depth+1); err != nil {
				break
			}
		}
		return err
	}
	return walk(root, 0)
}
