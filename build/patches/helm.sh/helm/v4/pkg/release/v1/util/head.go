//go:build ignore

// Reason: upstream parses each whole document for its kind and its metadata, which
// in a chart with CRDs is most of the time. The plugin parses it again anyway.

//patch:edit manifest_sorter.go `yaml.Unmarshal([]byte(m), &entry)` `readHead(m, &entry)`
package util

import (
	"strings"

	"sigs.k8s.io/yaml"
)

// readHead leaves out a spec or a data that ends the document, and reads all of
// it if that does not do.
func readHead(document string, head *SimpleHead) error {
	for _, key := range []string{"\nspec:\n", "\ndata:\n"} {
		start, body, found := strings.Cut(document, key)
		if found && isIndented(body) && yaml.Unmarshal([]byte(start), head) == nil {
			return nil
		}
	}
	*head = SimpleHead{}
	return yaml.Unmarshal([]byte(document), head)
}

func isIndented(text string) bool {
	for line := range strings.Lines(text) {
		if line[0] != ' ' && line[0] != '\n' && line[0] != '#' {
			return false
		}
	}
	return true
}
