package manifest

import (
	"regexp"

	"github.com/bulkhead/bulkhead/internal/problem"
)

const maxDepth = 100

// checkDepth refuses deep nesting before the TOML library sees it, whose time
// and memory grow with the square of the depth. Each open bracket is a level,
// and so is each dot of the key before it.
func checkDepth(data []byte) error {
	stringsAndComments := regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*`)
	open := []int{0} // the depth at which each bracket's entries start
	depth := 0
	for _, c := range stringsAndComments.ReplaceAll(data, nil) {
		switch c {
		case '.':
			depth++
		case '{', '[':
			depth++
			open = append(open, depth)
		case '}', ']':
			open = open[:max(1, len(open)-1)]
		case ',', '\n':
			depth = open[len(open)-1]
		}
		if depth > maxDepth {
			return problem.New("nesting is deeper than the limit of %d levels", maxDepth).Hint("move the step's config to a file, and name it with configPath")
		}
	}
	return nil
}
