package yamltree

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi/guest"
)

// AppendJSON appends the value that kyaml's MarshalJSON gives for a map. That
// method prints the nodes as YAML and parses the text again, so its result
// depends on their styles, and on the emitter's oddities. Nodes that the round trip is
// known to keep are written directly, and the others go through MarshalJSON.
func AppendJSON(dst []byte, object *kyaml.RNode) ([]byte, error) {
	if direct, ok := appendNode(dst, object.YNode(), false); ok {
		return direct, nil
	}
	encoded, err := object.MarshalJSON()
	return append(dst, encoded...), err
}

func appendNode(dst []byte, node *kyaml.Node, inFlow bool) ([]byte, bool) {
	if node.Anchor != "" || node.Style&kyaml.TaggedStyle != 0 && node.Kind != kyaml.ScalarNode {
		return nil, false
	}
	inFlow = inFlow || node.Kind != kyaml.ScalarNode && node.Style&kyaml.FlowStyle != 0
	ok := true
	switch {
	case node.Kind == kyaml.ScalarNode:
		return appendScalar(dst, node, inFlow)
	case node.Kind == kyaml.SequenceNode && (node.Tag == "" || node.Tag == kyaml.NodeTagSeq):
		dst = append(dst, '[')
		for i := 0; ok && i < len(node.Content); i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, ok = appendNode(dst, node.Content[i], inFlow)
		}
		return append(dst, ']'), ok
	case node.Kind == kyaml.MappingNode && (node.Tag == "" || node.Tag == kyaml.NodeTagMap):
		dst = append(dst, '{')
		for i := 0; ok && i+1 < len(node.Content); i += 2 {
			key := node.Content[i]
			if key.Kind != kyaml.ScalarNode || key.Value == "<<" || !isPlainString(key) {
				return nil, false
			}
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, ok = appendNode(append(guest.AppendString(dst, key.Value), ':'), node.Content[i+1], inFlow)
		}
		return append(dst, '}'), ok
	}
	return nil, false
}

func appendScalar(dst []byte, node *kyaml.Node, inFlow bool) ([]byte, bool) {
	if isPlainString(node) {
		return guest.AppendString(dst, node.Value), true
	}
	if node.Style == 0 {
		switch tag, text := node.ShortTag(), node.Value; {
		case tag == kyaml.NodeTagBool && (text == "true" || text == "false"), tag == kyaml.NodeTagInt && isDecimal(text):
			return append(dst, text...), true
		case tag == kyaml.NodeTagNull && (text == "null" || text == "" && !inFlow):
			return append(dst, "null"...), true
		}
	}
	if strings.Contains(node.Value, "\n") && (!startsWithText(node.Value) || strings.HasSuffix(node.Value, "\n\n")) {
		return nil, false // what is around it matters
	}

	// One odd scalar need not send a whole CRD the slow way.
	holder := &kyaml.Node{Kind: kyaml.MappingNode, Content: []*kyaml.Node{{Kind: kyaml.ScalarNode, Value: "v"}, node}}
	if inFlow {
		holder.Style = kyaml.FlowStyle
	}
	encoded, err := kyaml.NewRNode(holder).MarshalJSON()
	if err != nil {
		return nil, false
	}
	encoded = encoded[len(`{"v":`) : len(encoded)-1]
	// kustomize prints a whole number past 64 bits as a float, where the host would keep its digits.
	var number float64
	if json.Unmarshal(encoded, &number) == nil && (number > 1<<64 || number < -1<<63) {
		return strconv.AppendFloat(dst, number, 'e', -1, 64), true
	}
	return append(dst, encoded...), true
}

func isDecimal(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return text == "0" || len(digits) <= 18 && digits != "" && digits[0] != '0' && strings.Trim(digits, "0123456789") == ""
}

// isPlainString reports whether a scalar is a string that survives the trip as it is.
func isPlainString(node *kyaml.Node) bool {
	if node.Tag != kyaml.NodeTagString && (node.Tag != "" || node.ShortTag() != kyaml.NodeTagString) || node.Anchor != "" {
		return false
	}
	text, ascii, multiline := node.Value, true, false
	for i := range len(text) {
		ascii = ascii && text[i] < utf8.RuneSelf
		multiline = multiline || text[i] == '\n'
	}
	switch {
	case !ascii && (!utf8.ValidString(text) || strings.ContainsAny(text, "\u0085\u2028\u2029\ufeff")):
		return false
	case node.Style&kyaml.DoubleQuotedStyle != 0 || !multiline && node.Style&(kyaml.LiteralStyle|kyaml.FoldedStyle) == 0:
		return true
	case node.Style&kyaml.FoldedStyle != 0 && (strings.Contains(text, "\n ") || strings.Contains(text, "\n\t")):
		return false
	}
	return startsWithText(text) && !strings.HasSuffix(text, "\n\n")
}

func startsWithText(text string) bool { return text != "" && text[0] > ' ' && text[0] < utf8.RuneSelf }
