package guest

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// AppendString appends text as a JSON string. Like encoding/json, it replaces
// bytes that are not UTF-8.
func AppendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	if !utf8.ValidString(text) {
		text = strings.Map(func(r rune) rune { return r }, text)
	}
	dst = append(slices.Grow(dst, len(text)+len(text)/16+2), '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[start:]...), '"')
}

// appendValue leaves to encoding/json the types that it does not list.
func appendValue(dst []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case string:
		return AppendString(dst, value), nil
	case bool:
		return strconv.AppendBool(dst, value), nil
	case json.RawMessage:
		if value != nil {
			return append(dst, value...), nil
		}
	case json.Number:
		if value != "" {
			return append(dst, value...), nil
		}
	case float64:
		if value == math.Floor(value) && !math.IsInf(value, 0) {
			return strconv.AppendFloat(dst, value, 'f', 0, 64), nil // as jsonnet prints it
		} else if value-value == 0 { // it is finite
			return strconv.AppendFloat(dst, value, 'g', -1, 64), nil
		}
	case []any:
		if value != nil {
			return appendList(dst, value)
		}
	case map[string]any:
		if value != nil {
			return appendMap(dst, value)
		}
	}
	encoded := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n")), err
}

func appendList(dst []byte, list []any) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, element := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendValue(dst, element); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendMap(dst []byte, members map[string]any) (_ []byte, err error) {
	names := slices.AppendSeq(make([]string, 0, len(members)), maps.Keys(members))
	slices.Sort(names)
	dst = append(dst, '{')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendValue(append(AppendString(dst, name), ':'), members[name]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}
