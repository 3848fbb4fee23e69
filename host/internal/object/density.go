package object

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A parser takes up to some hundred bytes for each value, and two bytes of text can be one. So a
// stranger's text is held to a number of values before it is parsed.

// yamlCost is how much more a value takes in a YAML parser, which holds one document at a time.
const yamlCost = 8

// Values counts those of some JSON, and each map as four, by the memory that they take once decoded.
func Values(encoded []byte) (count int) {
	inString := false
	for i := 0; i < len(encoded); i++ {
		switch c := encoded[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{':
			count += 4
		case c == '[' || c == ',':
			count++
		}
	}
	return count
}

// CheckValues refuses JSON or YAML that may have more values than a limit. In YAML it counts the
// signs that can start one, also within strings.
func CheckValues(data []byte, limit int) error {
	if len(data) <= limit/yamlCost {
		return nil
	} else if bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("{")) && json.Valid(data) {
		if Values(data) > limit {
			return fmt.Errorf("it has more than the limit of %d values", limit)
		}
		return nil
	}
	total, inDocument := 0, 0
	for line := range bytes.Lines(data) {
		if bytes.Equal(bytes.TrimRight(line, " \r\n"), []byte("---")) {
			total, inDocument = total+1, 0
			continue
		}
		for i, c := range line {
			endsWord := i+1 == len(line) || line[i+1] <= ' ' || line[i+1] >= 0x80
			if c == ',' || c == '[' || c == '{' || endsWord && (c == ':' || c == '-' || c == '?') {
				total, inDocument = total+1, inDocument+1
			}
		}
		if inDocument > limit/yamlCost {
			return fmt.Errorf("one of its documents has more than the limit of %d values", limit/yamlCost)
		}
	}
	if total > limit {
		return fmt.Errorf("it has more than the limit of %d values", limit)
	}
	return nil
}
