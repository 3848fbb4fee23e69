package main

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/kindtable"
)

// selector is a ClusterSelector or a NamespaceSelector.
type selector struct {
	labels.Selector
	dynamic bool
	object  abi.Object
}

// setApart takes a Cluster or a selector, none of which is ever applied.
func (f *fleet) setApart(o abi.Object) bool {
	var taken bool
	switch kindOf(o) {
	case clusterKind:
		taken, f.clusters[o.Name()] = f.clusters[o.Name()] != nil, o
	case clusterSelectorKind:
		_, taken = f.clusterSelectors[o.Name()]
		f.clusterSelectors[o.Name()] = f.readSelector(o)
	case namespaceSelectorKind:
		_, taken = f.namespaceSelectors[o.Name()]
		f.namespaceSelectors[o.Name()] = f.readSelector(o)
	default:
		return false
	}
	if taken {
		f.Errorf(o, "metadata.name", "KNV1029: another %s has this name", o.Kind())
	}
	for _, key := range selectorKeys {
		if _, found := o.Annotations()[key]; found {
			f.Errorf(o, annotationField(key), "KNV1004: a %s cannot itself be selected; remove the annotation", o.Kind())
		}
	}
	return true
}

// readSelector is strict, since a misspelt key would select everything, or nothing.
func (f *fleet) readSelector(o abi.Object) selector {
	var spec struct {
		Selector metav1.LabelSelector `json:"selector"`
		Mode     string               `json:"mode"`
	}
	encoded, _ := json.Marshal(o.Get("spec")) // it was decoded
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	var parsed labels.Selector
	err := decoder.Decode(&spec)
	if err == nil {
		parsed, err = metav1.LabelSelectorAsSelector(&spec.Selector)
	}
	switch {
	case err != nil:
		f.Errorf(o, "spec", "KNV1014: the selector is not valid: %v", err)
	case parsed.Empty():
		f.Errorf(o, "spec.selector", "KNV1014: the selector is empty; give it matchLabels or matchExpressions")
	case spec.Mode != "" && (kindOf(o) != namespaceSelectorKind || spec.Mode != "static" && spec.Mode != "dynamic"):
		f.Errorf(o, "spec.mode", "KNV1014: the mode %q is unknown; that of a NamespaceSelector is static or dynamic", spec.Mode)
	}
	return selector{parsed, spec.Mode == "dynamic", o}
}

// defines reports whether a Cluster or a selector of an object's kind and name has been set apart.
func (f *fleet) defines(o abi.Object) bool {
	return kindOf(o) == clusterKind && f.clusters[o.Name()] != nil ||
		kindOf(o) == clusterSelectorKind && f.clusterSelectors[o.Name()].object != nil ||
		kindOf(o) == namespaceSelectorKind && f.namespaceSelectors[o.Name()].object != nil
}

// checkSelectors looks at every object, so that a mistake shows for every cluster.
func (f *fleet) checkSelectors(objects []abi.Object) {
	for _, o := range objects {
		annotations := o.Annotations()
		for _, key := range selectorKeys {
			if _, found := annotations[key]; found && annotations[key] == "" {
				f.Errorf(o, annotationField(key), "KNV1014: the value must be a string, and not an empty one, which would select nothing")
			}
		}
		if annotations[clusterNameKey] != "" && annotations[clusterSelectorKey] != "" {
			f.Errorf(o, annotationField(clusterSelectorKey), "KNV1066: it has %s too; keep one of the two", clusterNameKey)
		}
		if name := annotations[clusterSelectorKey]; name != "" {
			if _, known := f.clusterSelectors[name]; !known {
				f.Errorf(o, annotationField(clusterSelectorKey), "KNV1013: there is no ClusterSelector %q; add it to the list", name)
			}
		}
		if name := annotations[namespaceSelectorKey]; name != "" {
			if _, known := f.namespaceSelectors[name]; !known {
				f.Errorf(o, annotationField(namespaceSelectorKey), "KNV1013: there is no NamespaceSelector %q; add it to the list", name)
			}
			if namespaced, known := f.namespaced[kindOf(o)]; known && !namespaced {
				f.Errorf(o, annotationField(namespaceSelectorKey), "KNV1004: a %s is in no namespace; remove the annotation", o.Kind())
			}
		}
	}
}

// scopes says, of each kind that is built in or that the objects define, whether it is namespaced.
func scopes(objects []abi.Object) (map[groupKind]bool, error) {
	builtIn, _, err := kindtable.Read()
	scoped := map[groupKind]bool{}
	for _, k := range builtIn {
		scoped[groupKind{groupOf(k.APIVersion), k.Kind}] = k.Namespaced
	}
	for _, o := range objects {
		if kindOf(o) == (groupKind{"apiextensions.k8s.io", "CustomResourceDefinition"}) {
			group, _ := o.Get("spec", "group").(string)
			kind, _ := o.Get("spec", "names", "kind").(string)
			scoped[groupKind{group, kind}] = o.Get("spec", "scope") != "Cluster"
		}
	}
	return scoped, err
}
