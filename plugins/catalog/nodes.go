package main

import (
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	localConfigKey = "config.kubernetes.io/local-config"
	dependsOnKey   = "config.kubernetes.io/depends-on"
)

// member returns the node under a path of keys, or nil.
func member(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if node == nil || node.Kind != yaml.MappingNode {
			return nil
		}
		pairs := node.Content
		for node = nil; len(pairs) > 1 && node == nil; pairs = pairs[2:] {
			if pairs[0].Value == key {
				node = pairs[1]
			}
		}
	}
	return node
}

func textAt(node *yaml.Node, path ...string) string {
	if found := member(node, path...); found != nil && found.Tag != yaml.NodeTagNull {
		return found.Value
	}
	return ""
}

func elementsAt(node *yaml.Node, path ...string) []*yaml.Node {
	if found := member(node, path...); found != nil && found.Kind == yaml.SequenceNode {
		return found.Content
	}
	return nil
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagString, Value: text}
	if len(text) < 4 && regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`).MatchString(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// create returns the node under a path, and makes maps on the way to it. A new one is an empty map.
func create(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if node.Kind != yaml.MappingNode {
			*node = yaml.Node{Kind: yaml.MappingNode}
		}
		if member(node, key) == nil {
			node.Content = append(node.Content, textNode(key), &yaml.Node{Kind: yaml.MappingNode})
		}
		node = member(node, key)
	}
	return node
}

// setText keeps the field's comment.
func setText(node *yaml.Node, text string, path ...string) {
	field := create(node, path...)
	if field.Tag != yaml.NodeTagString || field.Value != text {
		comment := field.LineComment
		*field = *textNode(text)
		field.LineComment = comment
	}
}

// walk visits each value under a node, with its key if it has one, and a path such as spec.ports[0].port.
func walk(node *yaml.Node, path string, visit func(key, value *yaml.Node, path string) error) error {
	for i, child := range node.Content {
		var key *yaml.Node
		at := fmt.Sprintf("%s[%d]", path, i)
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		} else if node.Kind == yaml.MappingNode {
			key = node.Content[i-1]
			at = strings.TrimPrefix(path+"."+key.Value, ".")
		}
		if err := visit(key, child, at); err != nil {
			return err
		} else if err := walk(child, at, visit); err != nil {
			return err
		}
	}
	return nil
}

func isLocal(o *yaml.RNode) bool {
	value := textAt(o.YNode(), "metadata", "annotations", localConfigKey)
	return value != "" && value != "false"
}

func groupOf(o *yaml.RNode) string {
	return o.GetApiVersion()[:max(0, strings.Index(o.GetApiVersion(), "/"))]
}

// each does something to every item, and names the one that it fails for.
func (c *call) each(do func(o *yaml.RNode) error) error {
	for _, o := range c.items {
		if err := do(o); err != nil {
			return fmt.Errorf("%s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
	return nil
}

func (c *call) filter(f kio.Filter) error {
	return c.each(func(o *yaml.RNode) error {
		_, err := f.Filter([]*yaml.RNode{o})
		return err
	})
}

// dependency is the value of depends-on, where that names one object. The catalog's functions leave a list alone.
type dependency struct{ group, namespace, kind, name string }

func dependencyOf(o *yaml.RNode) (d dependency, ok bool) {
	value := textAt(o.YNode(), "metadata", "annotations", dependsOnKey)
	switch parts := strings.Split(value, "/"); {
	case strings.ContainsAny(value, ", :\n"):
	case len(parts) == 5 && parts[1] == "namespaces":
		return dependency{parts[0], parts[2], parts[3], parts[4]}, true
	case len(parts) == 3:
		return dependency{parts[0], "", parts[1], parts[2]}, true
	}
	return d, false
}

func (d dependency) writeTo(o *yaml.RNode) {
	value := d.group + "/namespaces/" + d.namespace + "/" + d.kind + "/" + d.name
	if d.namespace == "" {
		value = d.group + "/" + d.kind + "/" + d.name
	}
	setText(o.YNode(), value, "metadata", "annotations", dependsOnKey)
}
