// Package yamlsyntax names the likely cause of a mistake in YAML, such as a tab or a Markdown fence.
package yamlsyntax

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Explain rewords the parser's error for data.
func Explain(data []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if alias := regexp.MustCompile(`anchor '(.*)'`).FindStringSubmatch(message); alias != nil { // which may be a password
		before, _, _ := bytes.Cut(data, []byte("*"+alias[1]))
		return problem.New("line %d: a value that starts with * is an alias, and this one has no anchor before it", 1+bytes.Count(before, []byte("\n"))).Hint("if it is text, put it in quotes")
	}
	if strings.Contains(message, "UTF-8") || strings.Contains(message, "control characters") {
		return problem.New("%s", message).Hint("save the file as UTF-8 text")
	}
	for _, slip := range slips {
		if regexp.MustCompile(slip.pattern).Match(data) {
			return problem.New("%s", message).Hint("%s", slip.hint)
		}
	}
	if strings.Contains(message, "did not find expected key") { // whose line is where the map starts
		return problem.New("%s", message).Hint("check the indentation, from that line on")
	}
	return errors.New(message)
}

// slips are likely causes of a syntax error, which the parser's message hides.
var slips = []struct{ pattern, hint string }{
	{"\\A\\s*```", "remove the Markdown fence (```) around the text"},
	{`\A\s*/[/*]`, "JSON has no comments, and YAML's start with #"},
	{`(?m)^ *\t`, "YAML does not allow tabs as indentation; use spaces"},
	{`(?m)(^ *|:|-)\x{a0}`, noBreakHint},
}

const noBreakHint = "the file has no-break spaces (U+00A0), as text copied from a web page may; use plain ones"

// Check returns the explained error for invalid YAML, or else the number of documents that are not empty.
func Check(data []byte) (documents int, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return 0, Explain(data, err)
		} else if err := CheckSpaces(&node); err != nil {
			return 0, err
		} else if len(node.Content) > 0 && node.Content[0].ShortTag() != "!!null" {
			documents++
		}
	}
}

// CheckSpaces refuses a no-break space that stands for indentation, or after a colon or a dash. YAML takes
// it for a letter, so the text parses, and means something else.
func CheckSpaces(document *yaml.Node) error {
	slip := regexp.MustCompile(`^([\w./-]+:|-)?\x{a0}`)
	var check func(node *yaml.Node, startsLine bool) error
	check = func(node *yaml.Node, startsLine bool) error {
		if node.Kind == yaml.ScalarNode && node.Style == 0 && startsLine && slip.MatchString(node.Value) {
			return problem.New("line %d: YAML does not read a no-break space as a space", node.Line).Hint(noBreakHint)
		}
		for i, child := range node.Content {
			if err := check(child, node.Kind != yaml.MappingNode || i%2 == 0 || child.Line > node.Content[i-1].Line); err != nil {
				return err
			}
		}
		return nil
	}
	return check(document, true)
}
