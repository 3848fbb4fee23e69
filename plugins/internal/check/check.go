// Package check is the frame of the built-in validators: it reads the list and
// the granted files, and words what they find.
package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/kinds"
)

// Object is an item of the list, or an object from a file.
type Object struct {
	unstructured.Unstructured
	Source string
	ref    abi.ResourceRef // as it was written, since checks change the object

	// Template is set for a derived object, such as a Deployment's Pod. It is the parent's field, and findings name the parent.
	Template string
}

func newObject(content map[string]any, source string) *Object {
	o := &Object{Unstructured: unstructured.Unstructured{Object: content}, Source: source}
	o.ref = abi.ResourceRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), Namespace: o.GetNamespace()}
	return o
}

// Derive returns an object that this one would make, from the template in one of its fields.
func (o *Object) Derive(content map[string]any, template string) *Object {
	return &Object{Unstructured: unstructured.Unstructured{Object: content}, Source: o.Source, ref: o.ref, Template: template}
}

// String returns the object's kind, namespace and name.
func (o *Object) String() string {
	return o.ref.Kind + " " + strings.TrimPrefix(o.ref.Namespace+"/"+o.ref.Name, "/")
}

// Run is one run of a validator.
type Run struct {
	Subjects []*Object // the items that are meant for a cluster
	Known    []*Object // the objects of the granted files, and then all items
	Items    int       // how many of those are items
	Kinds    *kinds.Catalog
	// OtherFiles are the granted files that are neither YAML nor JSON.
	OtherFiles []string
	// Required is set if a policy requires the validator. The items are then not trusted.
	Required  *abi.Required
	out       *guest.Output
	unchecked []*unchecked
}

type unchecked struct {
	about     *Object
	reason    string
	mayRefuse bool
	objects   []*Object
}

// Start reads a validator's input, and its config into a struct.
func Start(in *guest.Input, out *guest.Output, config any) (r *Run, err error) {
	if err := in.Config(config); err != nil {
		return nil, err
	}
	r = &Run{out: out, Items: len(in.Items)}
	if r.Kinds, err = kinds.NewCatalog(); err != nil {
		return nil, err
	}
	if err := guest.Fact(abi.FactRequired, &r.Required); err != nil {
		return nil, err
	}
	if err := r.readFiles(); err != nil {
		return nil, err
	}
	r.define(r.Known, r.Kinds.Define)
	for _, item := range in.Items {
		if err := r.addItem(item); err != nil {
			return nil, err
		}
	}
	if r.Required == nil {
		r.define(r.InList(), r.Kinds.Define)
	}
	return r, nil
}

// InList returns all items, also those that are not meant for a cluster.
func (r *Run) InList() []*Object { return r.Known[len(r.Known)-r.Items:] }

// FromFile reports whether an object is from the step's own files, and not from the list.
func (r *Run) FromFile(o *Object) bool { return slices.Contains(r.Known[:len(r.Known)-r.Items], o) }

// Trusted returns the objects that may decide what is checked: those of the files and, unless a
// policy requires the validator, the items.
func (r *Run) Trusted() []*Object {
	if r.Required != nil {
		return r.Known[:len(r.Known)-r.Items]
	}
	return r.Known
}

// DefineFromList adds to a catalog the kinds that only the list defines.
func (r *Run) DefineFromList(catalog *kinds.Catalog) { r.define(r.InList(), catalog.DefineNew) }

func (r *Run) define(objects []*Object, define func(*unstructured.Unstructured)) {
	for _, o := range objects {
		if o.GroupVersionKind() == kinds.Definition {
			define(&o.Unstructured)
		}
	}
}

func (r *Run) addItem(item json.RawMessage) error {
	var content map[string]any
	if err := kjson.Unmarshal(item, &content); err != nil {
		return err
	}
	metadata, _ := content["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	source, _ := annotations[abi.PathAnnotation].(string)
	for key := range annotations {
		if strings.HasPrefix(key, "internal.config.kubernetes.io/") || slices.Contains(olderBookkeeping, key) {
			delete(annotations, key)
		}
	}
	o := newObject(content, source)
	r.Known = append(r.Known, o)
	// Other tools would apply local config, so a policy checks it too, if a cluster could take it.
	if local, marked := annotations["config.kubernetes.io/local-config"]; !marked || local == "false" || r.Required != nil && r.Kinds.Lookup(o.GroupVersionKind()) != nil {
		r.Subjects = append(r.Subjects, o)
	}
	return nil
}

var olderBookkeeping = []string{"config.kubernetes.io/path", "config.kubernetes.io/index", "config.k8s.io/id"}

// Report adds a finding about an object. The field may be empty.
func (r *Run) Report(severity abi.Severity, o *Object, field, format string, args ...any) {
	result := abi.Result{Severity: severity, Message: fmt.Sprintf(format, args...)}
	if o != nil {
		result.ResourceRef = &o.ref
		if o.Source != "" {
			result.File = &abi.File{Path: o.Source}
		}
	}
	if o != nil && o.Template != "" {
		field = strings.TrimSuffix(o.Template+"."+field, ".")
	}
	if field != "" {
		result.Field = &abi.Field{Path: field}
	}
	r.out.Report(result)
}

// NotChecked notes that an object escaped a check, which may have refused it or only warned. Those
// with one reason become one finding, which is about a policy, or about nothing if that is nil.
func (r *Run) NotChecked(about, o *Object, reason string, mayRefuse bool) {
	i := slices.IndexFunc(r.unchecked, func(u *unchecked) bool { return u.about == about && u.reason == reason && u.mayRefuse == mayRefuse })
	if i < 0 {
		i, r.unchecked = len(r.unchecked), append(r.unchecked, &unchecked{about: about, reason: reason, mayRefuse: mayRefuse})
	}
	if u := r.unchecked[i]; o != nil && (len(u.objects) == 0 || u.objects[len(u.objects)-1].ref != o.ref) {
		u.objects = append(u.objects, o)
	}
}

// Finish reports what was not checked: as errors if strict, and else as warnings. If the config does
// not say, it is strict about what a policy requires and may refuse.
func (r *Run) Finish(strict *bool) {
	const maxNamed = 3
	for _, u := range r.unchecked {
		severity := abi.SeverityWarning
		if strict != nil && *strict || strict == nil && r.Required != nil && u.mayRefuse {
			severity = abi.SeverityError
		}
		var names []string
		for _, o := range u.objects[:min(len(u.objects), maxNamed)] {
			names = append(names, o.String())
		}
		which := strings.Join(names, ", ")
		if more := len(u.objects) - maxNamed; more > 0 {
			which += fmt.Sprintf(" and %d more", more)
		}
		if which != "" {
			which = " (" + which + ")"
		}
		r.Report(severity, u.about, "", "not checked%s: %s", which, u.reason)
	}
}

// Where says where the objects that a check needs can be put.
func (r *Run) Where() string {
	if r.Required != nil {
		return "a file in the policy's read list"
	}
	return "the list, or to a file in the step's read list"
}
