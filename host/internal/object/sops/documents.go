package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// decryptDocuments decrypts YAML, JSON, or any other file, which sops wraps in JSON. It
// returns nil for a file that only quotes an encrypted value.
func (k *Keyring) decryptDocuments(name string, file []byte, learn func(...string)) ([]byte, error) {
	isJSON := json.Valid(file)
	documents := parseDocuments(file, isJSON)
	described := make([]metadata, len(documents))
	for i, document := range documents {
		described[i] = takeMetadata(document.Content[0])
	}
	if !slices.ContainsFunc(described, func(m metadata) bool { return m.MAC != "" }) {
		return nil, nil
	}

	// Documents that were encrypted together share one MAC. A file may also be several such files, concatenated.
	var w walker
	for i, m := range described {
		var err error
		if m.MAC == "" {
			continue
		} else if i == 0 || m.MAC != described[i-1].MAC {
			if w.envelope, err = k.open(m); err != nil {
				return nil, err
			}
		}
		if err = w.walk(documents[i], nil); err == nil && (i+1 == len(described) || m.MAC != described[i+1].MAC) {
			err = w.verify()
		}
		if err != nil {
			return nil, err
		}
	}
	learn(w.secrets...)

	top := documents[0].Content[0]
	switch {
	case !isJSON:
		return printYAML(documents)
	case path.Ext(name) != ".json" && len(top.Content) == 2 && top.Content[0].Value == "data" && top.Content[1].Kind == yaml.ScalarNode:
		return []byte(top.Content[1].Value), nil
	}
	var printed bytes.Buffer
	compact, err := object.NodeJSON(top, false)
	if err == nil {
		err = json.Indent(&printed, append(compact, '\n'), "", "\t")
	}
	return printed.Bytes(), err
}

// parseDocuments returns nil for a file that does not parse. Whoever reads the file reports that error.
func parseDocuments(file []byte, isJSON bool) (documents []*yaml.Node) {
	if isJSON {
		if top, err := object.ParseNode(file); err == nil {
			documents = append(documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{top}})
		}
		return documents
	}
	var budget object.Budget
	for decoder := yaml.NewDecoder(bytes.NewReader(file)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil || budget.Spend(document.Content[0]) != nil {
			return nil
		}
		documents = append(documents, document)
	}
}

func takeMetadata(top *yaml.Node) (m metadata) {
	for i := 0; top.Kind == yaml.MappingNode && i < len(top.Content); i += 2 {
		if key := top.Content[i]; key.Value == "sops" && top.Content[i+1].Decode(&m) == nil && m.MAC != "" {
			if top.Content = slices.Delete(top.Content, i, i+2); i > 0 && key.HeadComment != "" {
				top.Content[i-2].FootComment = key.HeadComment
			}
			return m
		}
	}
	return metadata{}
}

func printYAML(documents []*yaml.Node) ([]byte, error) {
	var printed bytes.Buffer
	encoder := yaml.NewEncoder(&printed)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, errors.New("what it holds cannot be written as YAML") // the cause may quote it
		}
	}
	err := encoder.Close()
	return printed.Bytes(), err
}

// walker decrypts nodes in place.
type walker struct {
	*envelope
	secrets []string
}

func (w *walker) walk(node *yaml.Node, path []string) error {
	for _, comment := range []*string{&node.HeadComment, &node.LineComment, &node.FootComment} {
		*comment = w.comments(*comment, path)
	}
	if node.Kind == yaml.ScalarNode {
		return w.scalar(node, path)
	}
	for i, child := range node.Content {
		at := path
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			child.HeadComment, child.FootComment = w.comments(child.HeadComment, path), w.comments(child.FootComment, path)
			continue
		} else if node.Kind == yaml.MappingNode {
			at = append(path, node.Content[i-1].Value)
		}
		if err := w.walk(child, at); err != nil {
			return err
		}
	}
	if node.Kind == yaml.SequenceNode {
		node.Content = foldComments(node.Content)
	}
	return nil
}

// commentTag marks an element of a list that stands for a comment.
const commentTag = "!comment"

func foldComments(elements []*yaml.Node) (folded []*yaml.Node) {
	pending := ""
	for _, element := range elements {
		if element.Tag == commentTag {
			pending += "#" + element.Value + "\n"
			continue
		}
		element.HeadComment, pending, folded = strings.TrimSpace(pending+element.HeadComment), "", append(folded, element)
	}
	if len(folded) > 0 && pending != "" {
		folded[len(folded)-1].FootComment = strings.TrimSpace(pending)
	}
	return folded
}

func (w *walker) scalar(node *yaml.Node, path []string) error {
	var written any
	_ = node.Decode(&written) // a value that does not decode fails the MAC check
	plain, kind, err := w.value(node.Value, canonical(written), path)
	if err != nil || kind == "" {
		return err
	}
	// What names an object is in every message about it.
	if kind != "bool" && kind != "comment" && !slices.Contains([]string{"apiVersion:", "kind:", "type:", "metadata:name:", "metadata:namespace:"}, binding(path)) {
		w.secrets = append(w.secrets, plain)
	}
	switch node.Value, node.Style, node.Tag = plain, 0, ""; kind {
	case "bool":
		node.Value, node.Tag = strings.ToLower(plain), "!!bool"
	case "int", "float":
		node.Tag = node.ShortTag()
	case "comment":
		node.Tag = commentTag
	case "str", "bytes":
		// The library does not quote what only YAML 1.1 takes for another type, unless it encodes a value.
		if node.Tag = "!!str"; len(plain) < 32 {
			if printed, _ := yaml.Marshal(plain); bytes.HasPrefix(printed, []byte(`"`)) {
				node.Style = yaml.DoubleQuotedStyle
			}
		}
	}
	return nil
}

// canonical spells a value as sops does for the MAC.
func canonical(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case bool:
		return map[bool]string{true: "True", false: "False"}[value]
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
