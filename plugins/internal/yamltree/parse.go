// Package yamltree moves kyaml's node trees in and out of a plugin without
// running a YAML parser or emitter in Wasm.
package yamltree

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// batchSize keeps requests well under what the host takes at once.
const batchSize = 4 << 20

// Parse has the host parse the first document of each text, through the op
// "yaml". A text gets nil if it has no document or the host did not parse it;
// the caller then does, and so gets its own parser's error. The only error here
// is that of input past the host's limits.
func Parse(request func([]byte) ([]byte, error), texts []string) ([]*yaml.Node, error) {
	documents := make([]*yaml.Node, len(texts))
	for start := 0; start < len(texts); {
		end, size := start+1, len(texts[start])
		for ; end < len(texts) && size+len(texts[end]) <= batchSize; end++ {
			size += len(texts[end])
		}
		if size <= batchSize {
			if err := parseBatch(request, texts[start:end], size, documents[start:end]); err != nil {
				return nil, err
			}
		}
		start = end
	}
	return documents, nil
}

func parseBatch(request func([]byte) ([]byte, error), texts []string, size int, documents []*yaml.Node) error {
	message := append(make([]byte, 0, size+size/8+64), `{"op":"yaml","texts":[`...)
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return nil // JSON cannot carry it
		}
		message = append(guest.AppendString(message, text), ',')
	}
	answer, err := request(append(message[:len(message)-1], "]}"...))
	if refusal, ok := errors.AsType[*abi.Refusal](err); ok && refusal.Code != abi.CodeLimit {
		return nil
	} else if err != nil {
		return err
	}

	d := decoder{numbers: answer[len(`{"count":`):]}
	count := d.number()
	d.numbers, answer, _ = bytes.Cut(d.numbers[len(`"nodes":`):], []byte(`"text":`))
	d.numbers = d.numbers[1:]
	d.text = unquote(answer[:len(answer)-1])
	d.nodes, d.children = make([]yaml.Node, 0, count), make([]*yaml.Node, count)
	for i := range documents {
		documents[i] = d.node()
	}
	return nil
}

// decoder reads the answer in the exact form that the host promises, which
// encoding/json would take many times as long to do.
type decoder struct {
	numbers  []byte
	text     string
	nodes    []yaml.Node
	children []*yaml.Node
}

func (d *decoder) number() (n int) {
	i := 0
	for ; d.numbers[i] >= '0' && d.numbers[i] <= '9'; i++ {
		n = n*10 + int(d.numbers[i]-'0')
	}
	d.numbers = d.numbers[i+1:]
	return n
}

func (d *decoder) string() string {
	size := d.number()
	text := d.text[:size]
	d.text = d.text[size:]
	return text
}

var commonTags = [...]string{"", "!!str", "!!map", "!!seq", "!!int", "!!bool", "!!null", "!!float"}

func (d *decoder) node() *yaml.Node {
	head := d.number()
	if head == 0 {
		return nil
	}
	d.nodes = d.nodes[:len(d.nodes)+1]
	node := &d.nodes[len(d.nodes)-1]
	node.Kind, node.Style, node.Tag, node.Line = yaml.Kind(head&31), yaml.Style(head>>5&63), commonTags[head>>11&7], d.number()
	if head>>15 != 0 {
		node.Tag, node.Anchor, node.HeadComment, node.LineComment, node.FootComment = d.string(), d.string(), d.string(), d.string(), d.string()
	}
	switch node.Kind {
	case yaml.ScalarNode:
		node.Value = d.string()
	case yaml.AliasNode:
		node.Alias = &d.nodes[d.number()]
		node.Value = node.Alias.Anchor
	default:
		if n := d.number(); n > 0 {
			node.Content, d.children = d.children[:n:n], d.children[n:]
			for i := range node.Content {
				node.Content[i] = d.node()
			}
		}
	}
	return node
}

// unquote reads, in place, a JSON string in which only quotes, backslashes and
// control characters are escaped.
func unquote(quoted []byte) string {
	text := quoted[:0]
	for rest := quoted[1 : len(quoted)-1]; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return string(append(text, rest...))
		}
		c, size := rest[i+1], 2
		if c == 'u' {
			code, _ := strconv.ParseUint(string(rest[i+2:i+6]), 16, 8) // the host wrote it
			c, size = byte(code), 6
		} else if n := strings.IndexByte("bfnrt", c); n >= 0 {
			c = "\b\f\n\r\t"[n]
		}
		text, rest = append(append(text, rest[:i]...), c), rest[i+size:]
	}
}
