package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"

	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
	"github.com/bulkhead/bulkhead/plugins/internal/fluxsource"
)

type releaseSpec struct {
	Chart    struct{ Spec chartSpec }
	ChartRef *fluxsource.Reference

	ReleaseName, TargetNamespace string
	Values                       map[string]any
	ValuesFrom                   []valuesReference

	PostRenderers      []struct{ Kustomize edits }
	PostRenderStrategy string
	CommonMetadata     delivery.Stamp
	Test               struct{ Enable bool }
	Install            struct {
		CRDs                                            string
		SkipCRDs, DisableHooks, DisableSchemaValidation bool
	}
	Upgrade struct {
		CRDs         string
		DisableHooks bool
	}
}

type valuesReference struct {
	reference
	ValuesKey, TargetPath string
	Literal               bool
}

func release(r *delivery.Reader) ([]*delivery.Object, error) {
	var spec releaseSpec
	if err := r.Spec(&spec); err != nil {
		return nil, err
	}
	values, err := spec.values(r)
	if err != nil {
		return nil, err
	}
	config, err := spec.findChart(r, string(values))
	if err != nil {
		return nil, err
	}
	config.ReleaseName, config.Namespace, config.Values = spec.name(r.Name), cmp.Or(spec.TargetNamespace, r.Namespace), values
	config.IncludeCRDs, config.SkipSchemaValidation = new(spec.Install.CRDs != "Skip" && !spec.Install.SkipCRDs || strings.HasPrefix(spec.Upgrade.CRDs, "Create")), spec.Install.DisableSchemaValidation
	config.Hooks = charts.HooksFor(spec.Install.DisableHooks && spec.Upgrade.DisableHooks, !spec.Test.Enable)
	crds, objects, err := r.Helm(config, true)
	if err == nil {
		objects, err = spec.postRender(r, objects)
	}
	if err != nil {
		return nil, err
	}
	spec.CommonMetadata.Put(objects)
	objects = append(slices.DeleteFunc(crds, func(o *delivery.Object) bool { return o.Kind() != "CustomResourceDefinition" }), objects...)
	owner(r, "helm.toolkit.fluxcd.io").Put(objects)
	return objects, delivery.Place(objects, config.Namespace)
}

func (spec releaseSpec) name(own string) string {
	name := cmp.Or(spec.ReleaseName, strings.TrimPrefix(spec.TargetNamespace+"-"+own, "-"))
	if len(name) > 53 {
		return fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
	}
	return name
}

// values merges in Flux's order. A targetPath is set in a map that is shared with the spec's values, where no
// earlier reference has that map, and only there does it win over them.
func (spec releaseSpec) values(r *delivery.Reader) (json.RawMessage, error) {
	var merged map[string]any
	for _, ref := range spec.ValuesFrom {
		data, err := ref.data(r)
		key := cmp.Or(ref.ValuesKey, "values.yaml")
		text, found := data[key]
		switch {
		case err != nil, data == nil, !found && ref.Optional:
		case !found:
			err = errors.New("it has no such key")
		case delivery.IsEncrypted(text):
			if r.Guess("the key %s of the %s %s is encrypted", key, ref.Kind, ref.Name); ref.TargetPath != "" {
				merged = delivery.MergeValues(merged, spec.Values)
				err = ref.set(merged, delivery.StandIn(ref.Name))
			}
		case ref.TargetPath != "":
			merged = delivery.MergeValues(merged, spec.Values)
			err = ref.set(merged, text)
		default:
			var more map[string]any
			if delivery.DecodeYAML(text, &more) != nil { // its error may quote a Secret
				err = errors.New("it is not a YAML map")
			}
			merged = delivery.MergeValues(merged, more)
		}
		if err != nil {
			return nil, fmt.Errorf("valuesFrom: the key %s of the %s %s: %w", key, ref.Kind, ref.Name, err)
		}
	}
	return json.Marshal(delivery.MergeValues(merged, spec.Values))
}

func (ref valuesReference) set(values map[string]any, text string) error {
	parse := strvals.ParseInto
	if ref.Literal {
		parse, text = strvals.ParseIntoString, regexp.MustCompile(`[\\,\[\]{}]`).ReplaceAllString(text, `\$0`)
	} else if trimmed := strings.Trim(text, `'"`); len(text) > 0 && text[0] == text[len(text)-1] && trimmed != text {
		parse, text = strvals.ParseIntoString, trimmed
	}
	if parse(ref.TargetPath+"="+text, values) != nil { // its error may quote a Secret
		return fmt.Errorf("it cannot be set at %s\nhint: a comma splits it, unless literal is true", ref.TargetPath)
	}
	return nil
}

func (spec releaseSpec) postRender(r *delivery.Reader, objects []*delivery.Object) (all []*delivery.Object, err error) {
	if len(spec.PostRenderers) == 0 {
		return objects, nil
	}
	var groups [2][]*delivery.Object // the hooks are second
	for _, o := range objects {
		isHook := min(len(o.Annotations()["helm.sh/hook"]), 1)
		groups[isHook] = append(groups[isHook], o)
	}
	batches := [][]*delivery.Object{objects}
	switch spec.PostRenderStrategy {
	case "nohooks":
		all, batches = groups[1], groups[:1]
	case "separate":
		batches = groups[:]
	}
	for _, batch := range batches {
		for i := 0; i < len(spec.PostRenderers) && len(batch) > 0; i++ {
			k := delivery.Kustomization{}
			spec.PostRenderers[i].Kustomize.addTo(k)
			sources := map[string]string{}
			for _, o := range batch {
				sources[o.Kind()+"/"+o.Name()] = o.Source
			}
			if batch, err = r.Call("kustomize", batch, configs.Kustomize{Kustomization: k.File().Data}); err != nil {
				return nil, fmt.Errorf("postRenderers: %w", err)
			}
			for _, o := range batch {
				o.Source = sources[o.Kind()+"/"+o.Name()]
			}
		}
		all = append(all, batch...)
	}
	return all, nil
}
