package kube

import (
	"errors"
	"fmt"
	"net/url"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// Resource says where the server keeps one version of a kind.
type Resource struct {
	Group, Version, Kind, Plural string
	Namespaced                   bool
}

// The resources that every cluster serves and that the engine itself uses.
var (
	Autoscalers = Resource{"autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true}
	Claims      = Resource{"", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true}
	CRDs        = Resource{"apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", false}
	Leases      = Resource{"coordination.k8s.io", "v1", "Lease", "leases", true}
	Namespaces  = Resource{"", "v1", "Namespace", "namespaces", false}
	Pods        = Resource{"", "v1", "Pod", "pods", true}
	Secrets     = Resource{"", "v1", "Secret", "secrets", true}
)

// APIVersion returns the apiVersion of the resource's objects.
func (r Resource) APIVersion() string {
	return schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
}

// Ref returns the address of one object.
func (r Resource) Ref(namespace, name string) Ref { return Ref{r, namespace, name} }

// Ref is the address of one object.
type Ref struct {
	Resource
	Namespace, Name string
}

// ID identifies the object, in whichever version it is served.
func (r Ref) ID() object.ID {
	return object.ID{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

func groupPath(group, version string) string {
	if group == "" {
		return "/api/" + url.PathEscape(version)
	}
	return "/apis/" + url.PathEscape(group) + "/" + url.PathEscape(version)
}

// collectionPath covers every namespace when namespace is empty.
func (r Resource) collectionPath(namespace string) string {
	path := groupPath(r.Group, r.Version)
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	return path + "/" + url.PathEscape(r.Plural)
}

// path refuses whatever could address something else than the one object: a
// DELETE with an empty name would remove the whole collection.
func (r Ref) path() (string, error) {
	if r.Namespaced != (r.Namespace != "") {
		return "", fmt.Errorf("%s %s: namespace %q does not suit the kind's scope", r.Kind, r.Name, r.Namespace)
	}
	if r.Namespaced {
		if err := CheckName(r.Namespace); err != nil {
			return "", err
		}
	}
	if err := errors.Join(CheckName(r.Plural), CheckName(r.Name)); err != nil {
		return "", err
	}
	return r.collectionPath(r.Namespace) + "/" + url.PathEscape(r.Name), nil
}

// CheckName refuses a name that no kind allows.
func CheckName(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	if problems := rest.IsValidPathSegmentName(name); len(problems) > 0 {
		return fmt.Errorf("the name %q %s", name, problems[0])
	}
	return nil
}
