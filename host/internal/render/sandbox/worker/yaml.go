package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"
	kubectl "sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// The op "yaml" parses YAML natively for a plugin. docs/abi.md describes the answer.

// maxText bounds the parser's memory, which no limit of the plugin covers.
const maxText = 8 << 20

// parseYAML reads the first document of each text, on every core, within the limits.
func parseYAML(texts []string) (roots []*yaml.Node, refusal []byte) {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size > maxText {
		return nil, wire.Refuse(abi.CodeUnsupported, fmt.Sprintf("the op takes at most %d MiB of text", maxText>>20))
	}

	roots = make([]*yaml.Node, len(texts))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	failures := make([]error, len(texts))
	for i, text := range texts {
		group.Go(func() error {
			var document yaml.Node
			if err := yaml.NewDecoder(strings.NewReader(text)).Decode(&document); err == nil {
				roots[i] = &document
			} else if !errors.Is(err, io.EOF) {
				failures[i] = err
			}
			return nil
		})
	}
	_ = group.Wait() // failures holds the errors, in an order that does not depend on timing

	var budget object.Budget
	for i, root := range roots {
		if failures[i] != nil {
			return nil, wire.Refuse(abi.CodeInvalid, fmt.Sprintf("text %d: %v", i, failures[i]))
		}
		if root == nil {
			continue
		}
		if err := budget.Spend(root.Content[0]); err != nil {
			return nil, wire.Refuse(abi.CodeLimit, problem.Format(err))
		}
	}
	return roots, nil
}

// yamlAsJSON answers with JSON, as kubectl reads the texts, or as KRM functions do.
func yamlAsJSON(texts []string, krm bool) []byte {
	roots, refusal := parseYAML(texts)
	if refusal != nil {
		return refusal
	}
	values := make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		if krm && roots[i] != nil {
			values[i], err = object.NodeJSON(roots[i].Content[0], false)
		} else {
			values[i], err = kubectl.YAMLToJSON([]byte(text))
		}
		if err != nil {
			return wire.Refuse(abi.CodeInvalid, fmt.Sprintf("text %d: %v", i, err))
		}
	}
	return fmt.Appendf(nil, `{"values":[%s]}`, bytes.Join(values, []byte{','}))
}

// yamlAsNodes answers with trees of nodes.
func yamlAsNodes(texts []string) []byte {
	roots, refusal := parseYAML(texts)
	if refusal != nil {
		return refusal
	}
	e := encoder{anchors: map[*yaml.Node]int{}}
	for _, root := range roots {
		if root == nil {
			e.number(0)
		} else {
			e.node(root)
		}
	}
	answer := fmt.Appendf(nil, `{"count":%d,"nodes":[%s],"text":`, e.count, e.numbers)
	answer, err := jsontext.AppendQuote(answer, e.text)
	if err != nil {
		return wire.Refuse(abi.CodeInvalid, err.Error()) // a tag may escape bytes that are not UTF-8
	}
	return append(answer, '}')
}

// The parts of a node's first number. Its low five bits are the kind.
const (
	styleShift = 5
	tagShift   = 11
	hasExtras  = 1 << 15
)

// commonTags are numbered by position. Any other tag goes among a node's extras.
var commonTags = map[string]int{"!!str": 1, "!!map": 2, "!!seq": 3, "!!int": 4, "!!bool": 5, "!!null": 6, "!!float": 7}

type encoder struct {
	count   int
	numbers []byte
	text    []byte
	anchors map[*yaml.Node]int
}

func (e *encoder) number(n int) {
	if len(e.numbers) > 0 {
		e.numbers = append(e.numbers, ',')
	}
	e.numbers = strconv.AppendInt(e.numbers, int64(n), 10)
}

func (e *encoder) string(s string) {
	e.number(len(s))
	e.text = append(e.text, s...)
}

func (e *encoder) node(node *yaml.Node) {
	if node.Anchor != "" {
		e.anchors[node] = e.count
	}
	e.count++

	tag := commonTags[node.Tag]
	head := int(node.Kind) | int(node.Style)<<styleShift | tag<<tagShift
	if tag == 0 || node.Anchor != "" || node.HeadComment != "" || node.LineComment != "" || node.FootComment != "" {
		head |= hasExtras
	}
	e.number(head)
	e.number(node.Line)
	if head&hasExtras != 0 {
		for _, extra := range []string{node.Tag, node.Anchor, node.HeadComment, node.LineComment, node.FootComment} {
			e.string(extra)
		}
	}
	switch node.Kind {
	case yaml.ScalarNode:
		e.string(node.Value)
	case yaml.AliasNode:
		e.number(e.anchors[node.Alias])
	default:
		e.number(len(node.Content))
		for _, child := range node.Content {
			e.node(child)
		}
	}
}

// checkYAML refuses the first text that is no YAML, in the words that the host has for its own files.
func checkYAML(texts []string) []byte {
	for _, text := range texts {
		if len(text) > maxText {
			return wire.Refuse(abi.CodeUnsupported, fmt.Sprintf("the op takes at most %d MiB of text", maxText>>20))
		} else if err := object.CheckSyntax([]byte(text)); err != nil {
			return wire.Refuse(abi.CodeInvalid, problem.Format(err))
		}
	}
	return []byte("{}")
}
