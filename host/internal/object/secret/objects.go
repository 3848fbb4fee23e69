package secret

import (
	"encoding/json"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// MaskObjects returns copies in which no secret is left, in a value, a key or a comment. A masked Secret is
// still valid.
func (m *Masker) MaskObjects(objects []object.Object) []object.Object {
	masked := make([]object.Object, len(objects))
	for i, o := range objects {
		fields, _ := object.Decode(o.JSON) // an Object holds valid JSON
		isSecret := fields["kind"] == "Secret"
		m.maskValue(fields)
		for key, standIn := range map[string]string{"data": "Kioq", "stringData": "***"} {
			for name := range object.Field[map[string]any](fields, key) {
				if isSecret {
					fields[key].(map[string]any)[name] = standIn
				}
			}
		}
		o.JSON, _ = json.Marshal(fields) // it was decoded
		o.Written = m.maskComments(o.Written)
		masked[i] = o
	}
	return masked
}

func (m *Masker) maskValue(value any) any {
	switch value := value.(type) {
	case string:
		return m.Mask(value)
	case json.Number:
		if masked := m.Mask(value.String()); masked != value.String() {
			return masked
		}
	case []any:
		for i, element := range value {
			value[i] = m.maskValue(element)
		}
	case map[string]any:
		for _, key := range slices.Collect(maps.Keys(value)) {
			member := m.maskValue(value[key])
			delete(value, key)
			value[m.Mask(key)] = member
		}
	}
	return value
}

// maskComments returns a copy with masked comments. It leaves the values, which are taken from the JSON.
func (m *Masker) maskComments(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	copied := *node
	copied.HeadComment, copied.LineComment, copied.FootComment = m.Mask(node.HeadComment), m.Mask(node.LineComment), m.Mask(node.FootComment)
	copied.Alias, copied.Content = m.maskComments(node.Alias), nil
	for _, child := range node.Content {
		copied.Content = append(copied.Content, m.maskComments(child))
	}
	return &copied
}
