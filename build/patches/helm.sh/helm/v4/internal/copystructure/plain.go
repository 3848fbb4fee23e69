//go:build ignore

// Reason: a chart's values are copied a dozen times, by reflection. Nearly all of them are what JSON decodes to.

//patch:wrap copystructure.go Copy
package copystructure

import "reflect"

func Copy(source any) (any, error) {
	if source == nil {
		return upstreamCopy(source)
	}
	return copyPlain(source)
}

func copyPlain(source any) (_ any, err error) {
	switch original := source.(type) {
	case nil, string, bool, float64, int64:
		return source, nil
	case map[string]any:
		if original == nil {
			return source, nil
		}
		copied := make(map[string]any, len(original))
		for key, member := range original {
			if copied[key], err = copyPlain(member); err != nil {
				return nil, err
			}
		}
		return copied, nil
	}
	return copyValue(reflect.ValueOf(source))
}
