package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v2"
)

// decodeYAML reads each document that is not empty, as kubectl does.
func decodeYAML(data []byte, each func(document any) error) error {
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document any
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && document != nil {
			err = each(asJSON(document))
		}
		if err != nil {
			return err
		}
	}
}

// asJSON gives decoded YAML the types that decoded JSON has.
func asJSON(value any) any {
	switch value := value.(type) {
	case int:
		return int64(value)
	case uint64:
		return float64(value)
	case []any:
		for i, element := range value {
			value[i] = asJSON(element)
		}
	case map[any]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[fmt.Sprint(key)] = asJSON(member)
		}
		return members
	}
	return value
}
