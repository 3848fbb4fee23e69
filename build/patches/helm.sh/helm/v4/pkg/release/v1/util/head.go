//go:build ignore

// Reason: upstream splits a template's output with a regular expression, and parses each document for its kind and its
// metadata. In a chart with CRDs that is most of the time. The plugin has the host parse them, and gives it only those, as JSON.

//patch:edit manifest_sorter.go `yaml.Unmarshal([]byte(m), &entry)` `readHead(m, &entry)`
//patch:edit manifest.go `sep.Split(bigFileTmp, -1)` `splitAtMarkers(bigFileTmp)`
package util

import (
	"encoding/json"
	"strings"

	"sigs.k8s.io/yaml"
)

func readHead(document string, head *SimpleHead) error {
	if json.Unmarshal([]byte(document), head) == nil {
		return nil
	}
	*head = SimpleHead{}
	return yaml.Unmarshal([]byte(document), head) // which also takes a number for a string
}

func splitAtMarkers(text string) (documents []string) {
	start := 0
	for at := 0; at+3 <= len(text); at++ {
		if text[at] == '-' && (at == 0 || text[at-1] == '\n') && text[at:at+3] == "---" {
			documents = append(documents, text[start:at])
			start = len(text) - len(strings.TrimLeft(text[at+3:], " \t"))
		}
	}
	return append(documents, text[start:])
}
