package engine

import (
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
	dst = append(dst, '"')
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

func appendValue(dst []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return AppendString(dst, value)
	case bool:
		return strconv.AppendBool(dst, value)
	case json.RawMessage:
		return append(dst, value...)
	case json.Number:
		return append(dst, value...)
	case int64:
		return strconv.AppendInt(dst, value, 10)
	case float64:
		if value == math.Floor(value) {
			return strconv.AppendFloat(dst, value, 'f', 0, 64) // as jsonnet prints it
		}
		return strconv.AppendFloat(dst, value, 'g', -1, 64)
	case []any:
		dst = append(dst, '[')
		for i, element := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(dst, element)
		}
		return append(dst, ']')
	case map[string]any:
		names := slices.AppendSeq(make([]string, 0, len(value)), maps.Keys(value))
		slices.Sort(names)
		dst = append(dst, '{')
		for i, name := range names {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendValue(append(AppendString(dst, name), ':'), value[name])
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}
