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
	"github.com/bulkhead/bulkhead/plugins/internal/engine"
	"github.com/bulkhead/bulkhead/plugins/internal/kinds"
)

// Object is an item of the list, or an object from a file.
type Object struct {
	unstructured.Unstructured
	Source string
	ref    abi.ResourceRef // as it was written, since checks change the object
}

func newObject(content map[string]any, source string) *Object {
	o := &Object{Unstructured: unstructured.Unstructured{Object: content}, Source: source}
	o.ref = abi.ResourceRef{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), Namespace: o.GetNamespace()}
	return o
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

	out       *engine.Output
	unchecked []*unchecked
}

type unchecked struct {
	about   *Object
	reason  string
	objects []*Object
}

// Start reads a validator's input.
func Start(in *engine.Input, out *engine.Output) (r *Run, err error) {
	r = &Run{out: out, Items: len(in.Items)}
	if r.Kinds, err = kinds.NewCatalog(); err != nil {
		return nil, err
	}
	if err := r.readFiles(); err != nil {
		return nil, err
	}
	for _, item := range in.Items {
		if err := r.addItem(item); err != nil {
			return nil, err
		}
	}
	for _, o := range r.Known {
		if o.GroupVersionKind() == kinds.Definition {
			r.Kinds.Define(&o.Unstructured)
		}
	}
	return r, nil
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
	if local, marked := annotations["config.kubernetes.io/local-config"]; !marked || local == "false" {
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
	if field != "" {
		result.Field = &abi.Field{Path: field}
	}
	r.out.Report(result)
}

// NotChecked notes that an object escaped a check. Those with one reason become
// one finding, which is about a policy, or about nothing if that is nil.
func (r *Run) NotChecked(about, o *Object, reason string) {
	i := slices.IndexFunc(r.unchecked, func(u *unchecked) bool { return u.about == about && u.reason == reason })
	if i < 0 {
		i, r.unchecked = len(r.unchecked), append(r.unchecked, &unchecked{about: about, reason: reason})
	}
	if u := r.unchecked[i]; o != nil && (len(u.objects) == 0 || u.objects[len(u.objects)-1] != o) {
		u.objects = append(u.objects, o)
	}
}

// Finish reports what was not checked: as errors if strict, and else as warnings.
func (r *Run) Finish(strict bool) {
	severity := abi.SeverityWarning
	if strict {
		severity = abi.SeverityError
	}
	const maxNamed = 3
	for _, u := range r.unchecked {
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
