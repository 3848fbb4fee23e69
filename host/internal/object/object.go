// Package object reads, holds and prints the objects that move through a
// pipeline. Numbers keep their digits throughout: nothing passes through a
// float64 unless it was written as a float.
package object

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/internal/text"
)

// Object is one resource. Its fields are never changed in place.
type Object struct {
	APIVersion string
	Kind       string
	Namespace  string // as written: empty when the object names none
	Name       string

	// Source is the file that the object came from, as a slash-separated path
	// from the project root, or else the step that made it.
	Source string

	// JSON is the whole object, compact.
	JSON []byte

	// Written is the object as it last was in YAML, if a step needs its comments and order. Steps that
	// use JSON may have changed it since.
	Written *yaml.Node
	// Package is the folder of the kpt package that the object is in, from the project root, or "".
	Package string
}

// ID is an object's identity. It leaves out the version, since one object is
// served under several.
type ID struct {
	Group, Kind, Namespace, Name string
}

// ID returns the object's identity.
func (o Object) ID() ID {
	return ID{Group: Group(o.APIVersion), Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// Group returns the group of an apiVersion, which is empty for the core group.
func Group(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

// String names the object for people, on one line: "Deployment shop/web" or "Namespace shop".
func (id ID) String() string {
	if id.Namespace == "" {
		return text.OneLine(id.Kind + " " + id.Name)
	}
	return text.OneLine(id.Kind + " " + id.Namespace + "/" + id.Name)
}

// The group and the kind of the objects that give Config Sync's clusters their labels.
const (
	ClusterGroup = "clusterregistry.k8s.io"
	ClusterKind  = "Cluster"
)

// SelectorKeys are Config Sync's annotations that limit an object to some clusters
// or namespaces. Until a step has evaluated them, the object is not what it says.
var SelectorKeys = []string{
	"configsync.gke.io/cluster-name-selector",
	"configmanagement.gke.io/cluster-selector",
	"configmanagement.gke.io/namespace-selector",
}

// LocalConfigKey marks an object that is only for the tools that render it.
const LocalConfigKey = "config.kubernetes.io/local-config"

// IsLocal reports whether the object is local config, which is never applied.
func (o Object) IsLocal() bool {
	_, annotations, _ := o.Metadata() // an object that does not parse has no annotations
	value, marked := annotations[LocalConfigKey]
	return marked && value != "false"
}

// SameAs reports whether two objects differ at most in the order of their keys.
func (o Object) SameAs(other Object) bool {
	a, aErr := Decode(o.JSON)
	b, bErr := Decode(other.JSON)
	return aErr == nil && bErr == nil && reflect.DeepEqual(a, b)
}
