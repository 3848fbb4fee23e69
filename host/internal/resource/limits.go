package resource

import "fmt"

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

// LimitError is the refusal of input that is past a limit.
type LimitError struct{ message string }

func (e *LimitError) Error() string { return e.message }

var (
	errTooDeep = &LimitError{fmt.Sprintf(
		"nesting is deeper than the limit of %d levels\nhint: flatten the structure, or store it as a string", MaxDepth)}
	errTooManyAliases = &LimitError{fmt.Sprintf(
		"aliases expand past the limit of %d values or %d MiB\nhint: use fewer aliases within aliases, or split the file",
		maxAliasValues, maxAliasBytes>>20)}
)
