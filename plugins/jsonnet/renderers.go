package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/google/go-jsonnet"
	"github.com/huandu/xstrings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// renderers are the native functions that call another plugin.
type renderers struct {
	out     *guest.Output
	dialect *dialect
}

func (r renderers) functions() []*jsonnet.NativeFunction {
	return []*jsonnet.NativeFunction{
		native("helmTemplate", "name:string chart:string opts", r.helmTemplate),
		native("parseHelmChart", "chartData releaseName:string namespace:string values capabilities", r.parseHelmChart),
		native("kustomizeBuild", "path:string opts", r.kustomizeBuild),
	}
}

// options is the opts argument, with jsonnet-controller's fields and Tanka's.
type options struct {
	CalledFrom, NameFormat string

	Values                 json.RawMessage
	ValuesFiles            []string
	Namespace, KubeVersion string
	APIVersions            []string
	IncludeCRDs            *bool
	SkipTests, NoHooks     bool
}

func decode(name string, value, into any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return renderer.Decode(name, encoded, into)
}

// place resolves a path from the calling file, or else from the working folder.
func (o options) place(path string) string {
	if isURL(path) || filepath.IsAbs(path) {
		return path
	}
	return beside(o.CalledFrom, path)
}

// helmTemplate is Tanka's if it is told its caller, and returns an object. Else it
// is jsonnet-controller's, which returns JSON text and leaves crds/ out.
func (r renderers) helmTemplate(a args) (any, error) {
	var o options
	if err := decode("opts", a[2], &o); err != nil {
		return nil, err
	}
	isTanka := o.CalledFrom != ""
	config := configs.Helm{
		Chart: o.place(a.text(1)), ReleaseName: a.text(0), Namespace: o.Namespace, Values: o.Values,
		KubeVersion: o.KubeVersion, APIVersions: o.APIVersions, IncludeCRDs: o.IncludeCRDs, Hooks: charts.HooksFor(o.NoHooks, o.SkipTests),
	}
	if o.IncludeCRDs == nil {
		config.IncludeCRDs = &isTanka
	}
	for _, name := range o.ValuesFiles {
		config.ValuesFiles = append(config.ValuesFiles, o.place(name))
	}
	var objects []any
	err := r.renderChart(config, func(_ string, object abi.Object) { objects = append(objects, map[string]any(object)) })
	if err != nil {
		return nil, err
	}
	named, err := r.byName(objects, o.NameFormat)
	if err != nil || isTanka {
		return named, err
	}
	return asText(json.Marshal(named))
}

// parseHelmChart is kubecfg's. It returns the objects of each template, all in the namespace.
func (r renderers) parseHelmChart(a args) (any, error) {
	config := configs.Helm{ReleaseName: a.text(1), Namespace: a.text(2), IncludeCRDs: new(true), Hooks: configs.AllHooks}
	data, _ := a[0].([]any)
	for _, element := range data {
		number, _ := element.(float64)
		config.Archive = append(config.Archive, byte(number))
	}
	if len(data) == 0 {
		return nil, errors.New("chartData must be the bytes of an archive, as importbin gives them")
	}
	var capabilities struct {
		KubeVersion struct{ Version string }
		APIVersions []string
	}
	if err := errors.Join(decode("values", a[3], &config.Values), decode("capabilities", a[4], &capabilities)); err != nil {
		return nil, err
	}
	config.KubeVersion, config.APIVersions = capabilities.KubeVersion.Version, capabilities.APIVersions

	files := map[string]any{}
	err := r.renderChart(config, func(template string, object abi.Object) {
		if object.Namespace() == "" && config.Namespace != "" && filepath.Base(filepath.Dir(template)) != "crds" {
			object.Set(config.Namespace, "metadata", "namespace")
		}
		earlier, _ := files[template].([]any)
		files[template] = append(earlier, map[string]any(object))
	})
	return files, err
}

func (r renderers) renderChart(config configs.Helm, each func(template string, object abi.Object)) error {
	config.AsText = true
	reply, err := charts.Ask(r.out, nil, config)
	for _, d := range reply.Documents {
		documents, err := r.dialect.parseYAML(d.Text)
		if err != nil {
			return fmt.Errorf("%s: %w", d.Template, err)
		}
		for _, document := range documents {
			if object, ok := document.(map[string]any); ok && len(object) > 0 {
				each(d.Template, object)
			} else if !ok && document != nil {
				return fmt.Errorf("%s: a document is not an object", d.Template)
			}
		}
	}
	return err
}

// kustomizeBuild is Tanka's native function of that name.
func (r renderers) kustomizeBuild(a args) (any, error) {
	var o options
	if err := decode("opts", a[1], &o); err != nil {
		return nil, err
	}
	var objects []any
	if err := r.out.CallWith("kustomize", nil, map[string]string{"path": o.place(a.text(0))}, &objects); err != nil {
		return nil, err
	}
	for _, object := range objects {
		metadata, _ := object.(map[string]any)["metadata"].(map[string]any)
		annotations, _ := metadata["annotations"].(map[string]any)
		if delete(annotations, abi.PathAnnotation); len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
	return r.byName(objects, o.NameFormat)
}

// byName keys objects by a template, or by their kinds and names in snake case.
func (r renderers) byName(objects []any, format string) (map[string]any, error) {
	var names []string
	for _, object := range objects {
		o := abi.Object(object.(map[string]any))
		names = append(names, xstrings.ToSnakeCase(o.Kind()+"_"+o.Name()))
	}
	if format != "" && len(objects) > 0 {
		items, err := json.Marshal(objects)
		if err != nil {
			return nil, err
		}
		reply, err := charts.Ask(r.out, items, configs.Helm{NameFormat: format})
		if err != nil {
			return nil, err
		}
		names = reply.Names
	}
	named := map[string]any{}
	for i, name := range names {
		if named[name] != nil {
			return nil, fmt.Errorf("two objects have the name %q\nhint: tell them apart with opts.nameFormat, such as '{{ print .metadata.namespace \"_\" .kind \"_\" .metadata.name | snakecase }}'", name)
		}
		named[name] = objects[i]
	}
	return named, nil
}
