package object

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/yamlsyntax"
)

// dialect is one of the two ways in which Kubernetes tools read YAML.
type dialect int

const (
	kubectlDialect dialect = iota // YAML 1.1: a bare yes is true
	kyamlDialect                  // YAML 1.2: a bare yes is a string
)

// oldBooleans are the words that only YAML 1.1 reads as booleans.
var oldBooleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

// parse reads a stream of JSON or YAML documents. JSON is not left to the YAML
// parser, which is slower and refuses surrogate pairs.
func parse(data []byte, d dialect) ([]document, error) {
	if !bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("{")) {
		return parseYAML(data, d)
	}
	documents, jsonErr := parseJSON(data)
	if jsonErr == nil || errors.Is(jsonErr, problem.Limit) || json.Valid(data) {
		return documents, jsonErr
	}
	// YAML's flow style starts with a brace too.
	if documents, err := parseYAML(data, d); err == nil {
		return documents, nil
	}
	return nil, jsonErr
}

func parseYAML(data []byte, d dialect) ([]document, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var documents []document
	var budget Budget
	hasNoBreak := bytes.Contains(data, []byte("\u00a0"))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, explainYAMLError(data, err)
		}
		root := node.Content[0]
		if err := budget.Spend(root); err != nil {
			return nil, fmt.Errorf("line %d: %w", root.Line, err)
		}
		if d == kubectlDialect && hasNoBreak {
			if err := yamlsyntax.CheckSpaces(root); err != nil {
				return nil, err
			}
		}
		v, err := d.convert(root)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document{v, root.Line, &node})
	}
}

func (d dialect) convert(node *yaml.Node) (value, error) {
	switch node.Kind {
	case yaml.AliasNode:
		return d.convert(node.Alias)
	case yaml.MappingNode:
		return d.convertMap(node)
	case yaml.SequenceNode:
		list := value{kind: listKind, items: make([]value, len(node.Content))}
		for i, element := range node.Content {
			var err error
			if list.items[i], err = d.convert(element); err != nil {
				return value{}, err
			}
		}
		return list, nil
	}
	v, err := d.convertScalar(node)
	if err != nil {
		return value{}, fmt.Errorf("line %d: %w", node.Line, err)
	}
	return v, nil
}

// convertMap expands merge keys. A map's own keys win over merged ones, and an
// earlier merged map wins over a later one.
func (d dialect) convertMap(node *yaml.Node) (value, error) {
	m := value{kind: mapKind, items: make([]value, 0, len(node.Content)/2)}
	index := make(map[string]int, len(node.Content)/2)
	var merged []value
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		member, err := d.convert(node.Content[i+1])
		if err != nil {
			return value{}, err
		}
		if keyNode.Tag == "!!merge" {
			sources := []value{member}
			if member.kind == listKind {
				sources = member.items
			}
			for _, source := range sources {
				if source.kind != mapKind {
					return value{}, fmt.Errorf("line %d: << takes a map or a list of maps, not %s", keyNode.Line, source.kind)
				}
				merged = append(merged, source.items...)
			}
			continue
		}
		key, err := d.convert(keyNode)
		if err != nil {
			return value{}, err
		}
		if key.kind == listKind || key.kind == mapKind {
			return value{}, problem.New("line %d: %s cannot be a key", keyNode.Line, key.kind).Hint("if this is a template's {{ … }}, render it first or quote it")
		}
		member.key = key.text
		if earlier, repeated := index[member.key]; !repeated {
			index[member.key] = len(m.items)
			m.items = append(m.items, member)
		} else if !m.items[earlier].equal(member) {
			return value{}, fmt.Errorf("line %d: %w", keyNode.Line, repeatedKey(member.key))
		}
	}
	for _, member := range merged {
		if _, taken := index[member.key]; !taken {
			index[member.key] = len(m.items)
			m.items = append(m.items, member)
		}
	}
	return m, nil
}

// repeatedKey is an error, not "the last one wins", because a missing document
// separator looks just like it, and would drop an object.
func repeatedKey(key string) error {
	return problem.New("the key %q appears twice in one map", key).Hint("remove one; if these are two objects, put a line with --- between them")
}

func (d dialect) convertScalar(node *yaml.Node) (value, error) {
	switch node.Tag {
	case "!!null":
		return null, nil
	case "!!bool", "!!int", "!!float", "!!binary":
	default:
		if truth, ok := oldBooleans[node.Value]; ok && node.Style == 0 && d == kubectlDialect {
			return value{kind: boolKind, text: truth}, nil
		}
		return value{kind: stringKind, text: node.Value}, nil
	}

	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return value{}, fmt.Errorf("the value does not fit its tag %s", node.Tag)
	}
	switch decoded := decoded.(type) {
	case string:
		return value{kind: stringKind, text: decoded}, nil
	case bool:
		return value{kind: boolKind, text: fmt.Sprint(decoded)}, nil
	case float64:
		if math.IsInf(decoded, 0) || math.IsNaN(decoded) {
			return value{}, problem.New("the value is not a number that JSON can hold").Hint("quote it")
		}
		if isInteger(node.Value) && json.Valid([]byte(node.Value)) {
			return value{kind: numberKind, text: node.Value}, nil // too large for 64 bits
		}
	}
	number, err := json.Marshal(decoded)
	return value{kind: numberKind, text: string(number)}, err
}

func isInteger(number string) bool { return !strings.ContainsAny(number, ".eE") }

func explainYAMLError(data []byte, err error) error {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return errTooDeep
	}
	return yamlsyntax.Explain(data, err)
}
