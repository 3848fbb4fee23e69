// The fleet plugin evaluates Config Sync's selectors, so that one source serves
// many clusters. Its errors have that tool's codes.
package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// The annotations.
const (
	clusterNameKey       = "configsync.gke.io/cluster-name-selector"
	clusterSelectorKey   = "configmanagement.gke.io/cluster-selector"
	namespaceSelectorKey = "configmanagement.gke.io/namespace-selector"
)

type groupKind struct{ group, kind string }

var (
	clusterKind           = groupKind{"clusterregistry.k8s.io", "Cluster"}
	clusterSelectorKind   = groupKind{"configmanagement.gke.io", "ClusterSelector"}
	namespaceSelectorKind = groupKind{"configmanagement.gke.io", "NamespaceSelector"}
	namespaceKind         = groupKind{"", "Namespace"}
)

func groupOf(apiVersion string) string { return apiVersion[:max(0, strings.Index(apiVersion, "/"))] }

func kindOf(o abi.Object) groupKind { return groupKind{groupOf(o.APIVersion()), o.Kind()} }

// fleet is a list, with the objects that only steer selection set apart.
type fleet struct {
	*abi.ResourceList
	clusters           map[string]abi.Object
	clusterSelectors   map[string]selector
	namespaceSelectors map[string]selector
}

func main() {
	guest.Main(func(list *abi.ResourceList) error {
		f := &fleet{ResourceList: list, clusters: map[string]abi.Object{}, clusterSelectors: map[string]selector{}, namespaceSelectors: map[string]selector{}}
		objects := slices.DeleteFunc(slices.Clone(list.Items), f.setApart)
		if err := f.checkAnnotations(objects); err != nil || len(list.Results) > 0 {
			return err
		}
		objects, deselected, err := f.selectByCluster(objects)
		if err == nil {
			objects, err = f.copyToNamespaces(objects, deselected)
		}
		if err != nil {
			return err
		}
		for _, o := range objects {
			annotations, _ := o.Get("metadata", "annotations").(map[string]any)
			maps.DeleteFunc(annotations, func(key string, _ any) bool { return slices.Contains(keys, key) })
		}
		list.Items = objects
		return nil
	})
}

var keys = []string{clusterNameKey, clusterSelectorKey, namespaceSelectorKey}

func annotationField(key string) string { return "metadata.annotations[" + key + "]" }
