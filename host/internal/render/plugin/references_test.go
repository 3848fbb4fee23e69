package plugin

import (
	"fmt"
	"testing"
)

func TestASchemaCannotHangTheHost(t *testing.T) {
	doubling := `"d40": {}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i+1)
	}
	for schema, valid := range map[string]bool{
		`{"$id": "urn:a", "$defs": {"a": {"type": "object"}}, "$ref": "#/$defs/a"}`: true,
		`{"properties": {"$ref": {"type": "string"}}}`:                              true,
		`{"$ref": "#"}`: false,
		`{"$defs": {"a": {"$ref": "#/$defs/a"}}, "$ref": "#/$defs/a"}`: false,
		`{"$dynamicAnchor": "a", "$dynamicRef": "#a"}`:                 false,
		`{"$defs": {` + doubling + `}, "$ref": "#/$defs/d0"}`:          false,
	} {
		p := new(Plugin)
		if p.Descriptor.ConfigSchema = []byte(schema); (p.CheckConfig(nil) == nil) != valid {
			t.Errorf("%.80s: %v", schema, p.CheckConfig(nil))
		}
	}
}
