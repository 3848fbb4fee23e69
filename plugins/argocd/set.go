package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"text/template"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

// applicationSet is the spec of an ApplicationSet.
type applicationSet struct {
	*delivery.Reader `json:"-"`

	GoTemplate        bool
	GoTemplateOptions []string
	Generators        []map[string]any // one may be a template, until another's row fills it in
	Template          map[string]any
	TemplatePatch     string
	SyncPolicy        struct{ PreserveResourcesOnDeletion bool }

	parsed map[string]*template.Template
}

func generate(r *delivery.Reader) (objects []*delivery.Object, _ error) {
	set := &applicationSet{Reader: r, parsed: map[string]*template.Template{}}
	if err := r.Spec(set); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(set.GoTemplateOptions, func(option string) bool {
		return !regexp.MustCompile(`^missingkey=(default|invalid|zero|error)$`).MatchString(option)
	}); i >= 0 {
		return nil, fmt.Errorf("goTemplateOptions: there is no option %q", set.GoTemplateOptions[i])
	}
	names := map[string]bool{}
	for _, generator := range set.Generators {
		rows, err := set.rows(generator, 0)
		r.Lose(err)
		template := set.Template
		for _, options := range generator {
			if fields, _ := options.(map[string]any); fields["template"] != nil {
				template, _ = withDefaults(fields["template"], template).(map[string]any)
			}
		}
		for _, row := range rows {
			app, err := set.application(template, row)
			if err != nil {
				return nil, err
			} else if names[app.Name()] || app.Name() == "" {
				return nil, fmt.Errorf("the name of an Application is empty, or is that of another: %q", app.Name())
			}
			names[app.Name()], objects = true, append(objects, app)
		}
	}
	return objects, nil
}

// withDefaults fills in what a value leaves out or empty.
func withDefaults(value, defaults any) any {
	fields, isMap := value.(map[string]any)
	others, _ := defaults.(map[string]any)
	if list, isList := value.([]any); value == nil || value == "" || isList && len(list) == 0 {
		return defaults
	} else if !isMap {
		return value
	}
	merged := maps.Clone(fields)
	for key, other := range others {
		merged[key] = withDefaults(fields[key], other)
	}
	return merged
}

func (set *applicationSet) application(template map[string]any, row row) (*delivery.Object, error) {
	filled, err := set.fill(template, row)
	if err != nil {
		return nil, fmt.Errorf("template: %w", err)
	}
	app := abi.Object(filled.(map[string]any))
	if finalizers, _ := app.Get("metadata", "finalizers").([]any); len(finalizers) == 0 && !set.SyncPolicy.PreserveResourcesOnDeletion {
		app.Set([]any{"resources-finalizer.argocd.argoproj.io"}, "metadata", "finalizers")
	}
	if set.TemplatePatch != "" {
		project := app.Get("spec", "project")
		if app, err = set.patch(app, row); err != nil {
			return nil, fmt.Errorf("templatePatch: %w", err)
		}
		app.Set(project, "spec", "project")
	}
	app["apiVersion"], app["kind"] = "argoproj.io/v1alpha1", "Application"
	if app.Set(set.Namespace, "metadata", "namespace"); set.Namespace == "" {
		delete(app.Get("metadata").(map[string]any), "namespace")
	}
	return &delivery.Object{Object: app}, nil
}

func (set *applicationSet) patch(app abi.Object, row row) (patched abi.Object, _ error) {
	patch := json.RawMessage("{}")
	text, err := set.fillText(set.TemplatePatch, row)
	if err = cmp.Or(err, delivery.DecodeYAML(text, &patch)); err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(app) // it was decoded from JSON
	if encoded, err = jsonpatch.MergePatch(encoded, patch); err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &patched)
	return patched, err
}
