// Package krm makes Bulkhead a KRM function, for kpt and kustomize.
package krm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/text"
)

// list is the ResourceList that the caller sent.
type list struct {
	apiVersion string
	items      []item
	config     []byte     // the functionConfig's JSON, or nil
	settings   abi.Object // the same, decoded
}

// item is one object of the caller's.
type item struct {
	node *yaml.Node

	// The object lacks the caller's bookkeeping, which is in marks. It is zero
	// for an item with no name, such as a kustomization.
	object object.Object
	marks  map[string]string
}

const (
	packagePath = object.PackageAnnotation
	legacyPath  = "config.kubernetes.io/path"

	// generatedBy marks what a function added, so that its next run can replace that.
	generatedBy = "bulkhead.dev/generated-by"
)

func isBookkeeping(key string) bool {
	switch key {
	case legacyPath, "config.kubernetes.io/index", "config.k8s.io/id", "kustomize.config.k8s.io/id", generatedBy:
		return true
	}
	return strings.HasPrefix(key, "internal.config.kubernetes.io/")
}

func decode(data []byte) (*list, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, err
	}
	root, err := object.ParseNode(data)
	if err != nil {
		return nil, err
	}
	var sent struct {
		APIVersion     string      `yaml:"apiVersion"`
		Kind           string      `yaml:"kind"`
		Items          []yaml.Node `yaml:"items"`
		FunctionConfig yaml.Node   `yaml:"functionConfig"`
	}
	if root.Decode(&sent) != nil || sent.Kind != abi.ListKind {
		return nil, errors.New("it is not a ResourceList")
	}

	l := &list{apiVersion: cmp.Or(sent.APIVersion, abi.ListAPIVersion)}
	if sent.FunctionConfig.Kind == yaml.MappingNode {
		if l.config, err = object.NodeJSON(&sent.FunctionConfig, false); err == nil {
			err = json.Unmarshal(l.config, &l.settings)
		}
		if err != nil {
			return nil, fmt.Errorf("functionConfig: %w", err)
		}
	}
	for i := range sent.Items {
		it := item{node: &sent.Items[i]}
		if _, err := object.NodeJSON(it.node, false); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		if it.object, it.marks, err = object.FromNode(it.node, isBookkeeping); err == nil {
			it.object.Written = it.node
			it.object.Source = cmp.Or(it.marks[abi.PathAnnotation], it.marks[legacyPath], fmt.Sprint(object.StepPrefix, "0 (input)"))
		}
		l.items = append(l.items, it)
	}
	return l, nil
}

// isLocal reports whether an item configures the package, and is not meant for a cluster.
func (it item) isLocal() bool {
	return it.object.Kind == "Kptfile" || it.object.IsLocal()
}

// packageDir returns the folder of the package whose pipeline is running, if kpt
// said. The list includes the subpackages' items, so the shortest package path wins.
func (l *list) packageDir() string {
	dir := l.settings.Annotations()[packagePath]
	for _, it := range l.items {
		if other := it.marks[packagePath]; other != "" && (dir == "" || len(other) < len(dir)) {
			dir = other
		}
	}
	return dir
}

func (l *list) encode(items []*yaml.Node, results []abi.Result) ([]byte, error) {
	if len(results) == 0 {
		return object.EncodeNodes(l.apiVersion, items)
	}
	var fields []abi.Object
	var node yaml.Node
	encoded, err := json.Marshal(results) // for the names of their fields
	if err = errors.Join(err, json.Unmarshal(encoded, &fields), node.Encode(&fields)); err != nil {
		return nil, err
	}
	return object.EncodeNodes(l.apiVersion, items, object.TextNode("results"), &node)
}
