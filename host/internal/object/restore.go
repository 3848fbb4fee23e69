package object

import (
	"bytes"
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
)

// Restore gives an object that has been through JSON the comments, the order of
// fields and the styles that it was written with. If nothing changed, it is the
// very node that came in, with its anchors too.
func Restore(before, now *yaml.Node) *yaml.Node {
	if equalNodes(before, now) {
		return before
	}
	dress(before, now)
	return now
}

func equalNodes(a, b *yaml.Node) bool {
	x, xErr := NodeJSON(a, true)
	y, yErr := NodeJSON(b, true)
	return xErr == nil && yErr == nil && bytes.Equal(x, y)
}

func dress(before, now *yaml.Node) {
	now.HeadComment, now.LineComment, now.FootComment = before.HeadComment, before.LineComment, before.FootComment
	if before.Kind == yaml.AliasNode {
		before = before.Alias
	}
	switch {
	case before.Kind != now.Kind:
	case now.Kind == yaml.ScalarNode:
		if equalNodes(before, now) {
			now.Value, now.Tag, now.Style = before.Value, before.Tag, before.Style
		} else if before.Tag == "!!str" && now.Tag == "!!str" && now.Style == 0 {
			now.Style = before.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle)
		}
	case now.Kind == yaml.MappingNode:
		dressMap(before, now)
	default:
		pairElements(before, now, dress)
	}
	if before.Kind == now.Kind && len(before.Content) > 0 {
		now.Style = before.Style & yaml.FlowStyle
	}
}

// dressMap puts the keys that were there before in their old order, and new ones last.
func dressMap(before, now *yaml.Node) {
	places := make(map[string]int, len(before.Content)/2)
	for i := 0; i < len(before.Content); i += 2 {
		places[before.Content[i].Value] = i
	}
	place := func(pair []*yaml.Node) int {
		if i, found := places[pair[0].Value]; found {
			return i
		}
		return len(before.Content)
	}
	pairs := slices.Collect(slices.Chunk(now.Content, 2))
	for _, pair := range pairs {
		if i := place(pair); i < len(before.Content) {
			dress(before.Content[i], pair[0])
			dress(before.Content[i+1], pair[1])
		}
	}
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return place(a) - place(b) })
	now.Content = slices.Concat(pairs...)
}

// pairElements matches the elements of two lists by name or value, or else by position, if the list has kept
// its length.
func pairElements(before, now *yaml.Node, visit func(before, now *yaml.Node)) {
	known := map[string][]*yaml.Node{}
	for _, element := range before.Content {
		known[elementID(element)] = append(known[elementID(element)], element)
	}
	taken := map[*yaml.Node]bool{}
	var strangers []int
	for i, element := range now.Content {
		id := elementID(element)
		if len(known[id]) == 0 {
			strangers = append(strangers, i)
			continue
		}
		taken[known[id][0]] = true
		visit(known[id][0], element)
		known[id] = known[id][1:]
	}
	for _, i := range strangers {
		if len(before.Content) == len(now.Content) && !taken[before.Content[i]] {
			visit(before.Content[i], now.Content[i])
		}
	}
}

func elementID(element *yaml.Node) string {
	for i := 0; element.Kind == yaml.MappingNode && i < len(element.Content); i += 2 {
		if element.Content[i].Value == "name" {
			return "name " + element.Content[i+1].Value
		}
	}
	value, _ := NodeJSON(element, true) // the whole item has been converted before
	return string(value)
}

// anchors are the nodes that the output has defined so far, by their anchors' names.
type anchors map[string]*yaml.Node

// mend returns a node in which every alias still means what it did. Where the anchor is gone, as
// when its item was changed or removed, the alias is written out.
func (a anchors) mend(node *yaml.Node) *yaml.Node {
	mended := *node
	if node.Kind == yaml.AliasNode {
		if known := a[node.Value]; known != nil && known.Line == node.Alias.Line && known.Column == node.Alias.Column {
			return node
		}
		mended = *node.Alias
		mended.Anchor, mended.HeadComment, mended.LineComment, mended.FootComment = "", node.HeadComment, node.LineComment, node.FootComment
	} else if node.Anchor != "" {
		a[node.Anchor] = node
	}
	mended.Content = slices.Clone(mended.Content)
	for i, child := range mended.Content {
		mended.Content[i] = a.mend(child)
	}
	return &mended
}

// keepComments gives what a function returned the comments that it has dropped, as kpt does.
func keepComments(before, now *yaml.Node) {
	now.HeadComment, now.LineComment, now.FootComment = cmp.Or(now.HeadComment, before.HeadComment), cmp.Or(now.LineComment, before.LineComment), cmp.Or(now.FootComment, before.FootComment)
	if before.Kind != now.Kind {
		return
	} else if now.Kind == yaml.SequenceNode {
		pairElements(before, now, keepComments)
		return
	}
	places := make(map[string]int, len(before.Content)/2)
	for i := 0; i < len(before.Content); i += 2 {
		places[before.Content[i].Value] = i
	}
	for i := 0; i < len(now.Content); i += 2 {
		at, found := places[now.Content[i].Value]
		// The comment on a list moves between its key and its end, with its style.
		if found && (now.Content[i+1].Kind == yaml.ScalarNode || now.Content[i].LineComment+now.Content[i+1].LineComment == "") {
			keepComments(before.Content[at], now.Content[i])
			keepComments(before.Content[at+1], now.Content[i+1])
			if value := now.Content[i+1]; value.Kind == yaml.SequenceNode && value.Style&yaml.FlowStyle == 0 && len(value.Content) > 0 && value.LineComment != "" {
				now.Content[i].LineComment, value.LineComment = value.LineComment, ""
			}
		}
	}
}

// EncodeNodes returns a ResourceList in YAML. Its further fields are pairs of a key and a node.
func EncodeNodes(apiVersion string, items []*yaml.Node, more ...*yaml.Node) ([]byte, error) {
	list, defined := &yaml.Node{Kind: yaml.SequenceNode}, anchors{}
	for _, item := range items {
		list.Content = append(list.Content, defined.mend(item))
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{TextNode("apiVersion"), TextNode(apiVersion), TextNode("kind"), TextNode(abi.ListKind), TextNode("items"), list}}
	for _, node := range more {
		root.Content = append(root.Content, defined.mend(node))
	}
	return printNodes(root)
}

func printNodes(documents ...*yaml.Node) ([]byte, error) {
	var printed bytes.Buffer
	encoder := yaml.NewEncoder(&printed)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	return printed.Bytes(), nil
}

// TextNode returns the node of a string.
func TextNode(text string) *yaml.Node { return (&value{kind: stringKind, text: text}).node() }
