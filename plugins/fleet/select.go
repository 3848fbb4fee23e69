package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// selectByCluster returns the objects for this cluster, and the Namespaces that are not.
func (f *fleet) selectByCluster(objects []abi.Object) (selected []abi.Object, deselected map[string]bool, err error) {
	var cluster string
	deselected = map[string]bool{}
	for _, o := range objects {
		annotations := o.Annotations()
		names, selectorName := annotations[clusterNameKey], annotations[clusterSelectorKey]
		if names+selectorName != "" && cluster == "" {
			if err := guest.Fact(abi.FactClusterName, &cluster); err != nil {
				return nil, nil, fmt.Errorf("%s %s is only for some clusters: %w", o.Kind(), o.Name(), err)
			}
			if f.clusters[cluster] == nil && len(f.clusters) > 0 {
				f.Warnf(nil, "", "no Cluster is named %s, so it has no labels; there are %s", cluster, strings.Join(slices.Sorted(maps.Keys(f.clusters)), ", "))
			}
		}
		switch {
		case names != "" && !slices.ContainsFunc(strings.Split(names, ","), func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), cluster) }),
			selectorName != "" && !f.clusterSelectors[selectorName].Matches(labels.Set(f.clusters[cluster].Labels())):
			if kindOf(o) == namespaceKind {
				deselected[o.Name()] = true
			}
		default:
			selected = append(selected, o)
		}
	}
	for _, o := range selected {
		if kindOf(o) == namespaceKind {
			delete(deselected, o.Name()) // another version of it is selected
		}
	}
	return slices.DeleteFunc(selected, func(o abi.Object) bool {
		return deselected[o.Namespace()] && o.Annotations()[namespaceSelectorKey] == ""
	}), deselected, nil
}

// copyToNamespaces replaces each object that has a NamespaceSelector with its copies.
func (f *fleet) copyToNamespaces(objects []abi.Object, deselected map[string]bool) (copied []abi.Object, err error) {
	declared := map[string]map[string]string{}
	for _, o := range objects {
		if kindOf(o) == namespaceKind {
			declared[o.Name()] = o.Labels()
		}
	}
	var all map[string]map[string]string
	for _, o := range objects {
		name := o.Annotations()[namespaceSelectorKey]
		if name == "" {
			copied = append(copied, o)
			continue
		}
		s, candidates := f.namespaceSelectors[name], declared
		if s.dynamic && all == nil {
			if err := guest.Fact(abi.FactNamespaces, &all); err != nil {
				return nil, fmt.Errorf("the NamespaceSelector %s is dynamic: %w", name, err)
			}
			all = maps.Collect(maps.All(all))
			maps.DeleteFunc(all, func(namespace string, _ map[string]string) bool { return deselected[namespace] })
			maps.Copy(all, declared)
		}
		if s.dynamic {
			candidates = all
		}
		before := len(copied)
		for _, namespace := range slices.Sorted(maps.Keys(candidates)) {
			// A server gives every Namespace its name as a label.
			if s.Matches(labels.Merge(candidates[namespace], labels.Set{"kubernetes.io/metadata.name": namespace})) {
				copied = append(copied, inNamespace(o, namespace))
			}
		}
		if len(copied) == before {
			f.Warnf(o, "", "the NamespaceSelector %s matches no Namespace, so it has no copy", name)
		}
	}
	return copied, nil
}

func inNamespace(o abi.Object, namespace string) abi.Object {
	metadata := maps.Clone(o["metadata"].(map[string]any))
	metadata["namespace"] = namespace
	if annotations, ok := metadata["annotations"].(map[string]any); ok {
		metadata["annotations"] = maps.Clone(annotations)
	}
	o = maps.Clone(o)
	o["metadata"] = metadata
	return o
}
