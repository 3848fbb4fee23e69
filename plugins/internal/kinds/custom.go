package kinds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// Definition is the kind that defines others.
var Definition = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// Define adds the versions that a CustomResourceDefinition serves. A schema is
// read only when an object needs it.
func (c *Catalog) Define(definition *unstructured.Unstructured) {
	spec, _ := definition.Object["spec"].(node)
	names, _ := spec["names"].(node)
	types := c.kinds[Definition].form.(builtIn).table
	for _, version := range children(spec, "versions") {
		if version["served"] != true {
			continue
		}
		wrapper, _ := version["schema"].(node)
		form := &custom{types: types, load: sync.OnceValues(func() (*loaded, error) {
			l, err := load(wrapper["openAPIV3Schema"])
			if err != nil {
				err = fmt.Errorf("the schema in CustomResourceDefinition %s is not valid: %w", definition.GetName(), err)
			}
			return l, err
		})}
		subresources, _ := version["subresources"].(node)
		form.ownsStatus = subresources["status"] != nil
		gvk := schema.GroupVersionKind{Group: text(spec["group"]), Version: text(version["name"]), Kind: text(names["kind"])}
		c.kinds[gvk] = &Kind{Resource: text(names["plural"]), Namespaced: spec["scope"] == "Namespaced", form: form}
	}
}

// DefineNew is like Define, unless the catalog has the kind already, in any version.
func (c *Catalog) DefineNew(definition *unstructured.Unstructured) {
	spec, _ := definition.Object["spec"].(node)
	names, _ := spec["names"].(node)
	for known := range c.kinds {
		if known.Group == text(spec["group"]) && known.Kind == text(names["kind"]) {
			return
		}
	}
	c.Define(definition)
}

// custom is the form of a custom resource. The API server's own code does the work.
type custom struct {
	types      *table
	ownsStatus bool
	load       func() (*loaded, error)

	validator validation.SchemaValidator
	rules     *cel.Validator
}

type loaded struct {
	props apiextensions.JSONSchemaProps
	shape *structural.Structural
}

func load(written any) (*loaded, error) {
	if written == nil {
		return nil, errors.New("a version has no openAPIV3Schema")
	}
	encoded, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	var props apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal(encoded, &props); err != nil {
		return nil, err
	}
	l := &loaded{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&props, &l.props, nil); err != nil {
		return nil, err
	}
	l.shape, err = structural.NewStructural(&l.props)
	return l, err
}

// decode returns the unknown fields, which it removes.
func (c *custom) decode(object map[string]any) (l *loaded, unknown []string, err error) {
	if l, err = c.load(); err != nil {
		return nil, nil, err
	}
	unknown = pruning.PruneWithOptions(object, l.shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(object, l.shape)
	defaulting.Default(object, l.shape)
	if c.ownsStatus {
		delete(object, "status")
	}
	return l, unknown, nil
}

func (c *custom) Complete(object map[string]any) error {
	c.types.complete(object["metadata"], objectMeta)
	_, _, err := c.decode(object)
	return err
}

func (c *custom) Check(object map[string]any) ([]Problem, error) {
	l, unknown, err := c.decode(object)
	if err == nil && c.validator == nil {
		c.validator, _, err = validation.NewSchemaValidator(&l.props)
		c.rules = cel.NewValidator(l.shape, true, celconfig.PerCallLimit)
	}
	if err != nil {
		return nil, err
	}

	metadata := checker{table: c.types}
	metadata.check(object["metadata"], objectMeta, ".metadata")
	problems := metadata.problems
	for _, path := range unknown {
		problems = append(problems, Problem{path, "unknown field" + suggestAt(l.shape, path)})
	}
	faults := append(validation.ValidateCustomResource(nil, object, c.validator), listtype.ValidateListSetsAndMaps(nil, l.shape, object)...)
	if c.rules != nil && !slices.ContainsFunc(faults, blocksRules) {
		broken, _ := c.rules.Validate(context.Background(), nil, l.shape, object, nil, celconfig.RuntimeCELCostBudget)
		faults = append(faults, broken...)
	}
	slices.SortStableFunc(faults, func(a, b *fieldpath.Error) int { return strings.Compare(a.Error(), b.Error()) })
	for _, fault := range faults {
		problems = append(problems, Problem{strings.TrimPrefix(fault.Field, "<nil>"), strings.Replace(fault.ErrorBody(), fault.Field+" in body ", "", 1)})
	}
	return problems, nil
}

// blocksRules reports whether a fault breaks what a CEL rule may take for granted.
func blocksRules(fault *fieldpath.Error) bool {
	return slices.Contains([]fieldpath.ErrorType{
		fieldpath.ErrorTypeRequired, fieldpath.ErrorTypeTypeInvalid, fieldpath.ErrorTypeNotSupported, fieldpath.ErrorTypeTooLong, fieldpath.ErrorTypeTooMany,
	}, fault.Type)
}

// suggestAt looks for a known field beside the unknown one at a path.
func suggestAt(shape *structural.Structural, path string) string {
	steps := strings.Split(strings.ReplaceAll(path, "[", ".["), ".")
	for _, step := range steps[:len(steps)-1] {
		if next, ok := shape.Properties[step]; ok {
			shape = &next
		} else if shape = shape.Items; shape == nil {
			return ""
		}
	}
	return suggest(steps[len(steps)-1], slices.Collect(maps.Keys(shape.Properties)))
}

// FillDefaults gives a value the defaults of an OpenAPI schema. A schema that is not structural has none.
func FillDefaults(value, written any) {
	if l, err := load(written); err == nil {
		defaulting.Default(value, l.shape)
	}
}
