package object

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseNode returns the first document of YAML or JSON as a node, which keeps
// comments and styles.
func ParseNode(data []byte) (*yaml.Node, error) {
	if documents, err := parseJSON(data); err == nil && len(documents) == 1 {
		return documents[0].node(), nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, explainYAMLError(data, err)
	}
	if len(document.Content) == 0 {
		return nil, errors.New("it is empty")
	}
	return document.Content[0], new(Budget).Spend(document.Content[0])
}

// NodeJSON returns the JSON of a node that has been held to a [Budget], read as
// kyaml reads it. With sorted set, two nodes of one value give the same bytes.
func NodeJSON(node *yaml.Node, sorted bool) ([]byte, error) {
	v, err := kyamlDialect.convert(node)
	if err != nil {
		return nil, err
	}
	if sorted {
		v.sort()
	}
	return v.appendJSON(nil), nil
}

func (v *value) sort() {
	for i := range v.items {
		v.items[i].sort()
	}
	if v.kind == mapKind {
		slices.SortFunc(v.items, func(a, b value) int { return strings.Compare(a.key, b.key) })
	}
}

// FromNode converts a node to an object. It removes the annotations that hide selects, and returns them separately.
func FromNode(node *yaml.Node, hide func(key string) bool) (object Object, hidden map[string]string, err error) {
	v, err := kyamlDialect.convert(node)
	if err != nil {
		return Object{}, nil, err
	}
	hidden = removeAnnotations(&v, hide)
	object, err = newObject(&v, "")
	return object, hidden, err
}

// Node returns an object as a node, with these annotations added, and styled as
// a person would write it.
func (o Object) Node(annotations map[string]string) (*yaml.Node, error) {
	v, err := parseObject(o.JSON)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := annotate(&v, key, annotations[key]); err != nil {
			return nil, fmt.Errorf("%s: %w", o.ID(), err)
		}
	}
	return v.node(), nil
}

func (v *value) node() *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
	switch v.kind {
	case stringKind:
		// A block that starts with white space does not survive the emitter.
		if node.Tag = "!!str"; retyped(v.text) || strings.TrimLeft(v.text, " \t\n") != v.text || examine(v.text)&needsEscapes != 0 {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nullKind, boolKind, numberKind:
		node.Tag = node.ShortTag()
	case listKind:
		node.Kind = yaml.SequenceNode
	case mapKind:
		node.Kind = yaml.MappingNode
	}
	for i := range v.items {
		if v.kind == mapKind {
			node.Content = append(node.Content, (&value{kind: stringKind, text: v.items[i].key}).node())
		}
		node.Content = append(node.Content, v.items[i].node())
	}
	return node
}
