package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
	kubectl "sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/yamlsyntax"
)

// The op "yaml" parses YAML natively for a plugin. docs/abi.md describes the answer.

// maxText bounds the parser's memory, which no limit of the plugin covers.
const maxText = 8 << 20

// onEveryCore refuses the first text for which work fails.
func onEveryCore(texts int, work func(i int) error) (refusal []byte) {
	failures := make([]error, texts)
	var next atomic.Int64
	share := func() {
		for i := int(next.Add(1)) - 1; i < texts; i = int(next.Add(1)) - 1 {
			failures[i] = work(i)
		}
	}
	var others sync.WaitGroup
	for range min(texts, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(share)
	}
	share()
	others.Wait()
	for i, err := range failures {
		if err != nil {
			return wire.Refuse(abi.CodeInvalid, fmt.Sprintf("text %d: %v", i, err))
		}
	}
	return nil
}

// parseYAML reads the first document of each text that is wanted, within the limits.
func parseYAML(texts []string, wanted func(text string) bool) (roots []*yaml.Node, refusal []byte) {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size > maxText {
		return nil, wire.Refuse(abi.CodeUnsupported, fmt.Sprintf("the op takes at most %d MiB of text", maxText>>20))
	}
	roots = make([]*yaml.Node, len(texts))
	if refusal := onEveryCore(len(texts), func(i int) error {
		if !wanted(texts[i]) {
			return nil
		}
		var document yaml.Node
		err := yaml.NewDecoder(strings.NewReader(texts[i])).Decode(&document)
		if err == nil {
			roots[i] = &document
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}); refusal != nil {
		return nil, refusal
	}
	var budget object.Budget
	for _, root := range roots {
		if root == nil {
			continue
		} else if err := budget.Spend(root.Content[0]); err != nil {
			return nil, wire.Refuse(abi.CodeLimit, problem.Format(err))
		}
	}
	return roots, nil
}

// yamlAsJSON answers with JSON, as kubectl reads the texts, or as KRM functions do.
func yamlAsJSON(texts []string, krm bool) []byte {
	// kubectl's parser is another, so ours is run only to hold aliases to their limit.
	roots, refusal := parseYAML(texts, func(text string) bool { return krm || mayHaveAnchor(text) })
	if refusal != nil {
		return refusal
	}
	values := make([][]byte, len(texts))
	if refusal := onEveryCore(len(texts), func(i int) (err error) {
		if krm && roots[i] != nil {
			values[i], err = object.NodeJSON(roots[i].Content[0], false)
		} else {
			values[i], err = kubectl.YAMLToJSON([]byte(texts[i]))
		}
		return err
	}); refusal != nil {
		if _, better := parseYAML(texts, always); better != nil {
			return better
		}
		return refusal
	}
	for i, value := range values {
		if isDeep(value) {
			if _, refusal := parseYAML(texts[i:i+1], always); refusal != nil {
				return refusal
			}
		}
	}
	return fmt.Appendf(nil, `{"values":[%s]}`, bytes.Join(values, []byte{','}))
}

func always(string) bool { return true }

// mayHaveAnchor looks for an & with a name after it.
func mayHaveAnchor(text string) bool {
	for {
		at := strings.IndexByte(text, '&')
		if at < 0 || at == len(text)-1 {
			return false
		} else if text = text[at+1:]; text[0] != ' ' && text[0] != '&' && text[0] != '\n' {
			return true
		}
	}
}

// isDeep reports whether JSON may be nested past the limit.
func isDeep(value []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(value) && depth < object.MaxDepth; i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == '{' || c == '['):
			depth++
		case !inString && (c == '}' || c == ']'):
			depth--
		}
	}
	return depth >= object.MaxDepth
}

// jsonAsYAML answers with each text of JSON as Kubernetes' libraries print it.
func jsonAsYAML(texts []string) []byte {
	answer := []byte(`{"values":[`)
	for i, text := range texts {
		// As YAML, it could have aliases.
		if len(text) > maxText || !jsontext.Value(text).IsValid() || isDeep([]byte(text)) {
			return wire.Refuse(abi.CodeInvalid, fmt.Sprintf("text %d is not JSON within the limits", i))
		}
		printed, err := kubectl.JSONToYAML([]byte(text))
		if i > 0 {
			answer = append(answer, ',')
		}
		if err == nil {
			answer, err = jsontext.AppendQuote(answer, printed)
		}
		if err != nil {
			return wire.Refuse(abi.CodeInvalid, fmt.Sprintf("text %d: %v", i, err))
		}
	}
	return append(answer, "]}"...)
}

// yamlAsNodes answers with trees of nodes.
func yamlAsNodes(texts []string) []byte {
	roots, refusal := parseYAML(texts, always)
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
		} else if _, err := yamlsyntax.Check([]byte(text)); err != nil {
			return wire.Refuse(abi.CodeInvalid, problem.Format(err))
		}
	}
	return []byte("{}")
}
