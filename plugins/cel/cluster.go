package main

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
	"github.com/bulkhead/bulkhead/plugins/internal/kinds"
)

type objectKind struct{ group, kind string }

// cluster is as much of a cluster as the list and the granted files tell.
type cluster struct {
	*check.Run
	defaultNamespace string
	objects          map[objectKind][]*check.Object
	namespaces       map[string]*corev1.Namespace
	completed        map[*check.Object]bool
	placed           map[objectKind]map[place][]*check.Object
	chosen           map[choice][]*check.Object
	// claimed has the kinds that an untrusted list defines. They can only add to what a rule matches.
	claimed *kinds.Catalog

	sawPolicy bool
	told      map[string]bool // of the object that is being checked
}

func newCluster(run *check.Run, defaultNamespace string) (*cluster, error) {
	c := &cluster{
		Run: run, defaultNamespace: defaultNamespace,
		objects: map[objectKind][]*check.Object{}, namespaces: map[string]*corev1.Namespace{}, completed: map[*check.Object]bool{},
		placed: map[objectKind]map[place][]*check.Object{}, chosen: map[choice][]*check.Object{}, told: map[string]bool{},
	}
	type identity struct {
		objectKind
		namespace, name string
	}
	places := map[identity]int{}
	firstItem := len(run.Known) - run.Items
	for i, o := range run.Trusted() {
		id := identity{objectKind{o.GroupVersionKind().Group, o.GetKind()}, o.GetNamespace(), o.GetName()}
		place, seen := places[id]
		if !seen {
			places[id], c.objects[id.objectKind] = len(c.objects[id.objectKind]), append(c.objects[id.objectKind], o)
			continue
		}
		// An item takes the place of a file's object, as applying it would.
		if twin := c.objects[id.objectKind][place]; i < firstItem && !reflect.DeepEqual(twin.Object, o.Object) {
			c.Report(abi.SeverityError, o, "", "%s defines it too, and differently; remove or rename one", twin.Source)
		}
		c.objects[id.objectKind][place] = o
	}
	for _, o := range c.objects[objectKind{"", "Namespace"}] {
		var typed corev1.Namespace
		c.complete(o)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &typed); err != nil {
			c.Report(abi.SeverityError, o, "", "%v", err)
		}
		c.namespaces[o.GetName()] = &typed
	}
	if run.Required == nil {
		return c, nil
	}
	return c, c.distrustList()
}

// distrustList takes from the list of a required validator only what can make more rules apply.
func (c *cluster) distrustList() (err error) {
	c.defaultNamespace = cmp.Or(c.Required.Namespace, c.defaultNamespace)
	for _, o := range c.InList() {
		known := c.namespaces[o.GetName()]
		if known != nil && o.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace") && !labels.SelectorFromValidatedSet(o.GetLabels()).Matches(labels.Set(known.Labels)) {
			delete(c.namespaces, o.GetName()) // the change gives it other labels
		}
	}
	if c.claimed, err = kinds.NewCatalog(); err == nil {
		c.DefineFromList(c.claimed)
	}
	return err
}

// complete fills in what a server would, once.
func (c *cluster) complete(o *check.Object) {
	if c.completed[o] {
		return
	}
	c.completed[o] = true
	o.SetNamespace(c.namespaceOf(o))
	if kind := c.Kinds.Lookup(o.GroupVersionKind()); kind != nil {
		if err := kind.Complete(o.Object); err != nil {
			c.Report(abi.SeverityError, o, "", "%v", err)
		}
	}
}

// namespaced takes a kind that has no definition to be as the list claims, or as its object is written.
func (c *cluster) namespaced(o *check.Object) bool {
	if kind := c.Kinds.Lookup(o.GroupVersionKind()); kind != nil {
		return kind.Namespaced
	} else if kind := c.claimedKind(o); kind != nil && kind.Namespaced {
		return true
	}
	return o.GetNamespace() != ""
}

func (c *cluster) claimedKind(o *check.Object) *kinds.Kind {
	if c.claimed == nil {
		return nil
	}
	return c.claimed.Lookup(o.GroupVersionKind())
}

func (c *cluster) namespaceOf(o *check.Object) string {
	if !c.namespaced(o) {
		return ""
	}
	return cmp.Or(o.GetNamespace(), c.defaultNamespace)
}

// request is the creation of one object.
type request struct {
	*check.Object
	resources  []string // the first is the likeliest, where the kind has no definition
	namespaced bool
	anyScope   bool              // its scope is only what an untrusted list says
	where      string            // where the user can add an object that the check lacks
	namespace  string            // empty if it is not known
	home       *corev1.Namespace // nil if it is not known
}

func (c *cluster) creating(o *check.Object) request {
	r := request{Object: o, namespaced: c.namespaced(o), namespace: c.namespaceOf(o), where: c.Where()}
	r.home = c.namespaces[r.namespace]
	if kind := c.Kinds.Lookup(o.GroupVersionKind()); kind != nil {
		r.resources = []string{kind.Resource}
	} else {
		name := strings.ToLower(o.GetKind())
		r.resources = []string{name + "s", name + "es", strings.TrimSuffix(name, "y") + "ies", name}
		if claimed := c.claimedKind(o); claimed != nil {
			r.resources = append([]string{claimed.Resource}, r.resources...)
		}
		r.anyScope = c.Required != nil
	}
	return r
}

func (r request) isNamespace() bool {
	return r.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace")
}

// unknownHome says why the request's Namespace is not known, if it is not.
func (r request) unknownHome() string {
	switch {
	case !r.namespaced || r.home != nil:
		return ""
	case r.namespace == "":
		return "the object's namespace; set namespace in the step's config"
	}
	return "the Namespace " + r.namespace + "; add it to " + r.where
}

// onlyAClusterKnows is the error of a question that cannot be answered offline.
type onlyAClusterKnows string

func (e onlyAClusterKnows) Error() string { return "it needs " + string(e) }

// choice is a binding's parameters for the objects of one namespace.
type choice struct {
	ref       *admissionv1.ParamRef
	namespace string
}

// place is an index key for one object or, with no name, for all objects of a namespace.
type place struct {
	namespaced      bool
	namespace, name string
}

func (c *cluster) index(kind objectKind) map[place][]*check.Object {
	if c.placed[kind] == nil {
		index := map[place][]*check.Object{}
		for _, o := range c.objects[kind] {
			var at place
			if c.namespaced(o) {
				at = place{namespaced: true, namespace: c.namespaceOf(o)}
			}
			for _, at.name = range []string{"", o.GetName()} {
				index[at] = append(index[at], o)
			}
		}
		c.placed[kind] = index
	}
	return c.placed[kind]
}

// parameters returns the objects that a binding runs its policy with: one nil, if none.
func (c *cluster) parameters(kind *admissionv1.ParamKind, ref *admissionv1.ParamRef, r request) ([]*check.Object, error) {
	if kind == nil || ref == nil {
		return []*check.Object{nil}, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
	if err != nil {
		return nil, err
	}
	gvk := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	if known := c.Kinds.Lookup(gvk); known != nil && known.Namespaced && ref.Namespace == "" && !r.namespaced {
		return nil, errors.New("the binding's paramRef names no namespace, and the object is in none")
	} else if known != nil && !known.Namespaced && ref.Namespace != "" {
		return nil, errors.New("the binding's paramRef names a namespace, and its kind is in none")
	}
	wanted := choice{ref, cmp.Or(ref.Namespace, r.namespace)}
	found, known := c.chosen[wanted]
	if !known {
		index := c.index(objectKind{gvk.Group, gvk.Kind})
		for _, o := range slices.Concat(index[place{name: ref.Name}], index[place{true, wanted.namespace, ref.Name}]) {
			if o.GetName() == ref.Name || selector.Matches(labels.Set(o.GetLabels())) {
				c.complete(o)
				found = append(found, o)
			}
		}
		c.chosen[wanted] = found
	}
	if len(found) == 0 {
		which := cmp.Or(ref.Name, "that "+selector.String()+" selects")
		return nil, onlyAClusterKnows(fmt.Sprintf("its parameters, the %s %s; add them to %s", gvk.Kind, which, r.where))
	}
	return found, nil
}
