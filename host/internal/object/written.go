package object

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
)

// PackageAnnotation is kpt's annotation for the folder of an item's package.
const PackageAnnotation = "internal.config.kubernetes.io/package-path"

// ReadWritten is like [Read], and keeps each object's YAML.
func ReadWritten(source string, data []byte) ([]Object, error) {
	return read(source, data, kubectlDialect, true)
}

// ReadKRM is like [ReadWritten], and reads as KRM functions do: a bare yes is a string.
func ReadKRM(source string, data []byte) ([]Object, error) {
	return read(source, data, kyamlDialect, true)
}

// written returns the node of a document, with the comments at the top of its file.
func (d document) written() *yaml.Node {
	if d.source == nil {
		return nil
	}
	root := d.source.Content[0]
	root.HeadComment = strings.TrimSpace(d.source.HeadComment + "\n\n" + root.HeadComment)
	return root
}

// WrittenNode returns the object as a node with these annotations added, and with the comments, the order and the
// styles that it was written with.
func (o Object) WrittenNode(annotations map[string]string) (*yaml.Node, error) {
	node, err := o.Node(annotations)
	if err == nil && o.Written != nil {
		dress(o.Written, node)
	}
	return node, err
}

// PrintWritten returns objects as YAML documents with their comments. Each names its source, as [TakeSource] reads it.
func PrintWritten(objects []Object) ([]byte, error) {
	nodes := make([]*yaml.Node, len(objects))
	for i, o := range objects {
		var err error
		if nodes[i], err = o.WrittenNode(map[string]string{abi.PathAnnotation: o.Source}); err != nil {
			return nil, err
		}
	}
	return printNodes(nodes...)
}

// TakeSource returns the object without its path annotation, if it has one, and with that as its source.
func (o Object) TakeSource() Object {
	if v, err := parseObject(o.JSON); err == nil {
		if source := removeAnnotations(&v, func(key string) bool { return key == abi.PathAnnotation })[abi.PathAnnotation]; source != "" {
			o.Source, o.JSON = source, v.appendJSON(nil)
		}
	}
	return o
}

// EncodeYAMLInput is like [EncodeInput], and gives the list as kpt would: in YAML, and with each path from the item's own package.
func EncodeYAMLInput(items []Object, functionConfig []byte) ([]byte, error) {
	nodes, counts := make([]*yaml.Node, len(items)), map[string]int{}
	for i, item := range items {
		marks := map[string]string{abi.IDAnnotation: strconv.Itoa(i), "config.k8s.io/id": strconv.Itoa(i)}
		if !strings.HasPrefix(item.Source, StepPrefix) {
			file, index := strings.TrimPrefix(item.Source, item.Package+"/"), strconv.Itoa(counts[item.Source])
			counts[item.Source]++
			marks[abi.PathAnnotation], marks["internal.config.kubernetes.io/index"] = file, index
			marks["config.kubernetes.io/path"], marks["config.kubernetes.io/index"] = file, index
		}
		if item.Package != "" {
			marks[PackageAnnotation] = path.Join(abi.SourceDir, item.Package)
		}
		var err error
		if nodes[i], err = item.WrittenNode(marks); err != nil {
			return nil, fmt.Errorf("%s from %s: %w", item.ID(), item.Source, err)
		}
	}
	if functionConfig == nil {
		return EncodeNodes(abi.ListAPIVersion, nodes)
	}
	config, err := parseObject(functionConfig)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return EncodeNodes(abi.ListAPIVersion, nodes, TextNode("functionConfig"), config.node())
}

// KeepYAML makes [Output.Items] keep the comments and the order that the plugin wrote.
func (o *Output) KeepYAML() {
	for i := 0; o.root != nil && i+1 < len(o.root.Content); i += 2 {
		if o.root.Content[i].Value == "items" && o.HasItems() && len(o.root.Content[i+1].Content) == len(o.items.items) {
			o.nodes = map[*value]*yaml.Node{}
			for n, node := range o.root.Content[i+1].Content {
				o.nodes[&o.items.items[n]] = cmp.Or(node.Alias, node)
			}
		}
	}
}

// inherit gives a returned item what its input had beside its content.
func (item *Item) inherit(input Object) {
	if item.Source, item.Package = input.Source, input.Package; item.Written == nil {
		item.Written = input.Written
	} else if input.Written != nil {
		keepComments(input.Written, item.Written)
	}
}
