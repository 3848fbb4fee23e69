package object

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A parser needs up to a few hundred bytes for each value, and a value can be two bytes of text. So the values
// in untrusted text are counted before it is parsed.

// yamlCost is how many times more memory a value takes in a YAML parser, which holds one document at a time.
const yamlCost = 8

// Values counts the values in JSON. A map counts as four, since it takes more memory once decoded.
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

// CheckValues refuses JSON or YAML that may have more values than a limit. In YAML it counts the characters
// that can start a value, even within strings.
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
