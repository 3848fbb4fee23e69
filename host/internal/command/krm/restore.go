package krm

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// restore gives an object that has been through JSON the comments, the order of
// fields and the styles that it was written with. If nothing changed, it is the
// very node that came in, with its anchors too.
func restore(before, now *yaml.Node) *yaml.Node {
	if equal(before, now) {
		return before
	}
	dress(before, now)
	return now
}

func equal(a, b *yaml.Node) bool {
	x, xErr := object.NodeJSON(a, true)
	y, yErr := object.NodeJSON(b, true)
	return xErr == nil && yErr == nil && bytes.Equal(x, y)
}

func dress(before, now *yaml.Node) {
	now.HeadComment, now.LineComment, now.FootComment = before.HeadComment, before.LineComment, before.FootComment
	switch {
	case before.Kind != now.Kind:
	case now.Kind == yaml.ScalarNode:
		if equal(before, now) {
			now.Value, now.Tag, now.Style = before.Value, before.Tag, before.Style
		} else if before.Tag == "!!str" && now.Tag == "!!str" && now.Style == 0 {
			now.Style = before.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle)
		}
	case now.Kind == yaml.MappingNode:
		dressMap(before, now)
	default:
		dressList(before, now)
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

// dressList knows an element again by its name or its value, and else by its
// place, if the list has kept its length.
func dressList(before, now *yaml.Node) {
	known := map[string][]*yaml.Node{}
	for _, element := range before.Content {
		known[identity(element)] = append(known[identity(element)], element)
	}
	taken := map[*yaml.Node]bool{}
	var strangers []int
	for i, element := range now.Content {
		id := identity(element)
		if len(known[id]) == 0 {
			strangers = append(strangers, i)
			continue
		}
		taken[known[id][0]] = true
		dress(known[id][0], element)
		known[id] = known[id][1:]
	}
	for _, i := range strangers {
		if len(before.Content) == len(now.Content) && !taken[before.Content[i]] {
			dress(before.Content[i], now.Content[i])
		}
	}
}

func identity(element *yaml.Node) string {
	for i := 0; element.Kind == yaml.MappingNode && i < len(element.Content); i += 2 {
		if element.Content[i].Value == "name" {
			return "name " + element.Content[i+1].Value
		}
	}
	value, _ := object.NodeJSON(element, true) // the whole item has been converted before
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
