package object

import (
	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Budget holds the documents of one file to the limits on nesting and on alias
// expansion. The zero value is a full budget.
type Budget struct {
	values, bytes int
}

// Spend walks a document as if its aliases were expanded. It stops with a
// [problem.Limit] as soon as a limit is passed, so a bomb or a cycle costs no more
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

// The limits on what the host parses. docs/limits.md states them.
const (
	// MaxDepth is how deeply maps and lists may nest. The deepest CRDs in
	// common use reach about 40.
	MaxDepth = 500

	// maxAliasValues and maxAliasBytes bound what the aliases of one file may
	// add to it.
	maxAliasValues = 1_000_000
	maxAliasBytes  = 64 << 20
)

var (
	errTooDeep        = problem.Limit.New("nesting is deeper than the limit of %d levels", MaxDepth).Hint("flatten the structure, or store it as a string")
	errTooManyAliases = problem.Limit.New("aliases expand past the limit of %d values or %d MiB", maxAliasValues, maxAliasBytes>>20).
				Hint("use fewer aliases within aliases, or split the file")
)
