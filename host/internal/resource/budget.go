package resource

import "go.yaml.in/yaml/v3"

// Budget holds the documents of one file to the limits on nesting and on alias
// expansion. The zero value is a full budget.
type Budget struct {
	values, bytes int
}

// Spend walks a document as if its aliases were expanded. It stops with a
// [*LimitError] as soon as a limit is passed, so a bomb or a cycle costs no more
// than the limit.
func (b *Budget) Spend(node *yaml.Node) error { return b.walk(node, 0, false) }

func (b *Budget) walk(node *yaml.Node, depth int, aliased bool) error {
	if node.Kind == yaml.AliasNode {
		node, aliased = node.Alias, true
	}
	if aliased {
		b.values++
		b.bytes += len(node.Value)
		if b.values > maxAliasValues || b.bytes > maxAliasBytes {
			return errTooManyAliases
		}
	}
	if node.Kind != yaml.ScalarNode && depth >= MaxDepth {
		return errTooDeep
	}
	for _, child := range node.Content {
		if err := b.walk(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}
