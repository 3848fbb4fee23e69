package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/filters/fieldspec"
	"sigs.k8s.io/kustomize/api/filters/nameref"
	"sigs.k8s.io/kustomize/api/hasher"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/internal/configs"
)

type substring struct{ configs.EnsureNameSubstring }

func (s substring) addTo(name string) string {
	if s.EditMode == "append" {
		return name + s.Substring
	}
	return s.Substring + name
}

func (c *call) substringConfig() (s substring, err error) {
	err = c.decode(&s.EnsureNameSubstring, func(data map[string]string) error {
		if len(data) != 1 {
			return errors.New("its ConfigMap must have one key: prepend or append")
		}
		for s.EditMode, s.Substring = range data {
			break
		}
		return nil
	}, "EnsureNameSubstring")
	if s.EditMode = cmp.Or(s.EditMode, "prepend"); err == nil && (s.Substring == "" || s.EditMode != "prepend" && s.EditMode != "append") {
		err = errors.New("it needs a substring, and the mode prepend or append")
	}
	return s, err
}

// ensureSubstring renames objects, and what refers to them. With followsDependencies, it also updates depends-on.
func ensureSubstring(followsDependencies bool) func(*call) error {
	return func(c *call) error {
		s, err := c.substringConfig()
		specs, specErr := fieldSpecs(s.Additional, s.FieldSpecs)
		if err = cmp.Or(err, specErr); err != nil {
			return err
		}
		factory := resource.NewFactory(&hasher.Hasher{})
		factory.IncludeLocalConfigs = true
		all, err := resmap.NewFactory(factory).NewResMapFromRNodeSlice(c.items)
		if err != nil {
			return err
		}
		present := map[dependency]bool{}
		for _, o := range c.items {
			present[dependency{groupOf(o), "", o.GetKind(), o.GetName()}] = true
		}
		for _, r := range all.Resources() {
			if slices.Contains([]string{"CustomResourceDefinition", "APIService", "Namespace", "Kptfile"}, r.GetKind()) {
				continue
			}
			renamed, err := s.rename(r, specs)
			if err != nil {
				return err
			}
			if d, ok := dependencyOf(&r.RNode); ok && renamed && followsDependencies && present[dependency{d.group, "", d.kind, d.name}] {
				d.name = s.addTo(d.name)
				d.writeTo(&r.RNode)
			}
		}
		err = fixReferences(all)
		c.items = all.ToRNodeSlice()
		for _, o := range c.items {
			for _, key := range []string{"previousKinds", "previousNames", "previousNamespaces", "prefixes", "suffixes", "refBy"} {
				err = cmp.Or(err, o.PipeE(yaml.ClearAnnotation("internal.config.kubernetes.io/"+key)))
			}
		}
		return err
	}
}

func (s substring) rename(r *resource.Resource, further types.FsSlice) (renamed bool, _ error) {
	if renamed = !strings.Contains(r.GetName(), s.Substring); renamed {
		if r.StorePreviousId(); s.EditMode == "append" {
			r.AddNameSuffix(s.Substring)
		} else {
			r.AddNamePrefix(s.Substring)
		}
		setText(r.YNode(), s.addTo(r.GetName()), "metadata", "name")
	}
	for _, spec := range further {
		err := r.PipeE(fieldspec.Filter{FieldSpec: spec, CreateKind: yaml.ScalarNode, CreateTag: yaml.NodeTagString, SetValue: func(field *yaml.RNode) error {
			if value := field.YNode().Value; !strings.Contains(value, s.Substring) {
				setText(field.YNode(), s.addTo(value))
			}
			return nil
		}})
		if err != nil {
			return renamed, err
		}
	}
	return renamed, nil
}

func fixReferences(all resmap.ResMap) error {
	table, err := defaultTable[struct {
		resid.Gvk `yaml:",inline"`
		Referrers types.FsSlice `yaml:"fieldSpecs"`
	}]("namereference")
	if err != nil {
		return err
	}
	for _, r := range all.Resources() {
		var candidates resmap.ResMap
		kind := r.GetGvk()
		for _, target := range table {
			for _, field := range target.Referrers {
				if !kind.IsSelected(&field.Gvk) {
					continue
				} else if candidates == nil {
					candidates, err = all.SubsetThatCouldBeReferencedByResource(r)
				}
				if err = cmp.Or(err, r.ApplyFilter(nameref.Filter{Referrer: r, NameFieldToUpdate: field, ReferralTarget: target.Gvk, ReferralCandidates: candidates})); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
