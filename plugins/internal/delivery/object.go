package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/kindtable"
)

// Object is an object that a delivery object deploys. Only its metadata is decoded, since a chart's CRDs may be megabytes.
type Object struct {
	abi.Object
	Source string
}

// UnmarshalJSON takes the source out of the annotations.
func (o *Object) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return errors.New("a document is not an object")
	}
	o.Object = abi.Object{}
	for name, value := range fields {
		var decoded any = value
		if name == "apiVersion" || name == "kind" || name == "metadata" {
			decoded = nil
			decoder := json.NewDecoder(bytes.NewReader(value))
			decoder.UseNumber()
			_ = decoder.Decode(&decoded) // it has parsed
		}
		o.Object[name] = decoded
	}
	if annotations, _ := o.Get("metadata", "annotations").(map[string]any); len(annotations) > 0 {
		o.Source = cmp.Or(o.Annotations()[abi.PathAnnotation], o.Source)
		delete(annotations, abi.IDAnnotation)
		if delete(annotations, abi.PathAnnotation); len(annotations) == 0 {
			delete(o.Get("metadata").(map[string]any), "annotations")
		}
	}
	return nil
}

func (o *Object) item() abi.Object {
	if o.Source != "" {
		guest.SetSource(o.Object, guest.SourceName(o.Source))
	}
	return o.Object
}

// MarshalJSON puts the source back.
func (o *Object) MarshalJSON() ([]byte, error) { return json.Marshal(o.item()) }

// Group returns the object's API group.
func (o *Object) Group() string { return o.APIVersion()[:max(0, strings.Index(o.APIVersion(), "/"))] }

// Field decodes one of the object's top fields. It leaves into as it is if that does not fit.
func (o *Object) Field(name string, into any) {
	raw, _ := o.Object[name].(json.RawMessage)
	_ = json.Unmarshal(raw, into)
}

// Stamp is labels and annotations for each object's own metadata.
type Stamp struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Put overwrites what the objects have under the same keys.
func (s Stamp) Put(objects []*Object) {
	for _, o := range objects {
		for section, pairs := range map[string]map[string]string{"labels": s.Labels, "annotations": s.Annotations} {
			for key, value := range pairs {
				o.Set(value, "metadata", section, key)
			}
		}
	}
}

// DecodeYAML reads a text's first document, as kubectl does.
func DecodeYAML(text string, into any) error {
	answer, err := guest.Request(append(guest.AppendString([]byte(`{"op":"yaml","as":"json","texts":[`), text), "]}"...))
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, &struct{ Values []any }{[]any{into}})
}

var separator = regexp.MustCompile(`(?m)^---([ \t]+#.*|[ \t\r]*)$`)

// Parse returns the objects in YAML or JSON, with those of its lists.
func Parse(source, text string) (objects []*Object, _ error) {
	for _, document := range separator.Split(text, -1) {
		found, isJSON := decodeJSON(document)
		if !isJSON {
			found = []*Object{new(Object)}
			if err := DecodeYAML(document, found[0]); err != nil {
				return nil, err
			}
		}
		for _, o := range found {
			objects = append(objects, o.flatten(source)...)
		}
	}
	for _, o := range objects {
		if o.Kind() == "" || o.Name() == "" && o.Get("metadata", "generateName") == nil {
			return nil, errors.New("an object has no kind, or no metadata.name")
		}
	}
	return objects, nil
}

// decodeJSON reads objects that follow each other. A YAML parser would take only the first, and refuse some of JSON's escapes.
func decodeJSON(text string) (objects []*Object, ok bool) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		o := new(Object)
		if err := decoder.Decode(o); err != nil {
			return objects, errors.Is(err, io.EOF)
		}
		objects = append(objects, o)
	}
}

func (o *Object) flatten(source string) (objects []*Object) {
	if o == nil || len(o.Object) == 0 {
		return nil
	} else if o.Source = source; o.Object["items"] == nil || !strings.HasSuffix(o.Kind(), "List") && o.Name() != "" {
		return []*Object{o}
	}
	var items []*Object
	if raw, _ := o.Object["items"].(json.RawMessage); json.Unmarshal(raw, &items) != nil { // it is no list of objects
		return []*Object{o}
	}
	for _, item := range items {
		objects = append(objects, item.flatten(source)...)
	}
	return objects
}

// Place gives a namespace to the objects that need one and name none, and takes it from those that are cluster-wide.
// A kind that neither Kubernetes nor the objects define counts as namespaced. An object with only a generateName is named.
func Place(objects []*Object, namespace string) error {
	kinds, _, err := kindtable.Read()
	clusterWide, generated := map[[2]string]bool{}, map[string]int{}
	for _, k := range kinds {
		clusterWide[[2]string{k.APIVersion[:max(0, strings.Index(k.APIVersion, "/"))], k.Kind}] = !k.Namespaced
	}
	custom := slices.ContainsFunc(objects, func(o *Object) bool { _, known := clusterWide[[2]string{o.Group(), o.Kind()}]; return !known })
	for _, o := range objects {
		if custom && o.Kind() == "CustomResourceDefinition" {
			var spec struct {
				Group, Scope string
				Names        struct{ Kind string }
			}
			o.Field("spec", &spec)
			clusterWide[[2]string{spec.Group, spec.Names.Kind}] = spec.Scope == "Cluster"
		}
	}
	for _, o := range objects {
		if prefix, _ := o.Get("metadata", "generateName").(string); o.Name() == "" {
			generated[prefix]++
			o.Set(fmt.Sprint(prefix, "generated-", generated[prefix]), "metadata", "name")
		}
		if clusterWide[[2]string{o.Group(), o.Kind()}] {
			delete(o.Get("metadata").(map[string]any), "namespace")
		} else if home := cmp.Or(o.Namespace(), namespace); home != "" {
			o.Set(home, "metadata", "namespace")
		}
	}
	return err
}
