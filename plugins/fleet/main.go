// The fleet plugin renders Config Sync's repositories: it evaluates their selectors, so that one
// source serves many clusters, and their hierarchy of folders. Its errors have that tool's codes.
package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// The annotations that select.
const (
	clusterNameKey       = "configsync.gke.io/cluster-name-selector"
	clusterSelectorKey   = "configmanagement.gke.io/cluster-selector"
	namespaceSelectorKey = "configmanagement.gke.io/namespace-selector"
)

var selectorKeys = []string{clusterNameKey, clusterSelectorKey, namespaceSelectorKey}

type groupKind struct{ group, kind string }

var (
	clusterKind           = groupKind{"clusterregistry.k8s.io", "Cluster"}
	clusterSelectorKind   = groupKind{"configmanagement.gke.io", "ClusterSelector"}
	namespaceSelectorKind = groupKind{"configmanagement.gke.io", "NamespaceSelector"}
	repoKind              = groupKind{"configmanagement.gke.io", "Repo"}
	hierarchyConfigKind   = groupKind{"configmanagement.gke.io", "HierarchyConfig"}
	namespaceKind         = groupKind{"", "Namespace"}
)

func groupOf(apiVersion string) string { return apiVersion[:max(0, strings.Index(apiVersion, "/"))] }

func kindOf(o abi.Object) groupKind { return groupKind{groupOf(o.APIVersion()), o.Kind()} }

func is(kind groupKind) func(abi.Object) bool {
	return func(o abi.Object) bool { return kindOf(o) == kind }
}

// fleet is a list, with the objects that only steer selection set apart.
type fleet struct {
	*abi.ResourceList
	clusters           map[string]abi.Object
	clusterSelectors   map[string]selector
	namespaceSelectors map[string]selector
	namespaced         map[groupKind]bool // has the kinds whose scope is known
}

func main() { guest.Main(render) }

func render(list *abi.ResourceList) (err error) {
	f := &fleet{ResourceList: list, clusters: map[string]abi.Object{}, clusterSelectors: map[string]selector{}, namespaceSelectors: map[string]selector{}}
	if f.namespaced, err = scopes(list.Items); err != nil {
		return err
	}
	objects, local := split(list.Items, isLocal)
	tree := f.findHierarchy(objects)
	if tree != nil {
		objects = tree.place(objects)
		_, local = split(local, func(o abi.Object) bool { return !tree.holds(o) })
	}
	f.checkKeys(objects)
	objects = slices.DeleteFunc(objects, f.setApart)
	local = slices.DeleteFunc(local, func(o abi.Object) bool { return f.defines(o) || f.setApart(o) })
	if f.checkSelectors(objects); f.failed() {
		return nil
	}

	objects, deselected, err := f.selectByCluster(objects)
	if err != nil {
		return err
	}
	if tree != nil {
		objects = tree.inherit(objects)
	}
	if objects, err = f.copyToNamespaces(objects, deselected); err != nil {
		return err
	}
	for _, o := range objects {
		removeSelectors(o, selectorKeys...)
	}
	list.Items = append(objects, local...)
	return nil
}

func (f *fleet) failed() bool {
	return slices.ContainsFunc(f.Results, func(r abi.Result) bool { return r.Severity.Fails() })
}

// split returns the objects for which a test fails, and those for which it holds.
func split(objects []abi.Object, test func(abi.Object) bool) (no, yes []abi.Object) {
	for _, o := range objects {
		if test(o) {
			yes = append(yes, o)
		} else {
			no = append(no, o)
		}
	}
	return no, yes
}

func isLocal(o abi.Object) bool {
	value, marked := o.Annotations()["config.kubernetes.io/local-config"]
	return marked && value != "false"
}

func removeSelectors(o abi.Object, keys ...string) {
	annotations, _ := o.Get("metadata", "annotations").(map[string]any)
	maps.DeleteFunc(annotations, func(key string, _ any) bool { return slices.Contains(keys, key) })
}

func annotationField(key string) string { return "metadata.annotations[" + key + "]" }
