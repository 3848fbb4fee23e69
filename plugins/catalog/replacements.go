package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/filters/replacement"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/utils"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/internal/configs"
)

func (c *call) replacements() (all []types.Replacement, _ error) {
	var config configs.ApplyReplacements
	if err := c.decode(&config, nil, "ApplyReplacements"); err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(config.Replacements) // it was decoded
	return all, json.Unmarshal(encoded, &all)
}

func applyReplacements(c *call) error {
	all, err := c.replacements()
	if err == nil {
		c.items, err = replacement.Filter{Replacements: all}.Filter(c.items)
	}
	return err
}

// replaceLeniently is apply-replacements before v0.1.2: a target that lacks the field is
// passed over, and a field takes the type of the value.
func replaceLeniently(c *call) error {
	all, err := c.replacements()
	for i := 0; i < len(all) && err == nil; i++ {
		if err = c.replace(all[i]); err != nil {
			err = fmt.Errorf("replacement %d: %w", i+1, err)
		}
	}
	return err
}

func selects(id resid.ResId, o *yaml.RNode) bool {
	return resid.NewResIdWithNamespace(resid.Gvk{Group: groupOf(o), Version: strings.TrimPrefix(o.GetApiVersion(), groupOf(o)+"/"), Kind: o.GetKind()}, o.GetName(), o.GetNamespace()).IsSelectedBy(id)
}

func (c *call) replace(r types.Replacement) error {
	if r.Source == nil || r.Targets == nil {
		return errors.New("it needs a source and targets")
	}
	value, err := c.sourceValue(r.Source)
	if err != nil {
		return err
	}
	for _, target := range r.Targets {
		if target.Select == nil {
			return errors.New("a target has no select")
		} else if slices.ContainsFunc(append(slices.Clone(target.Reject), target.Select), func(s *types.Selector) bool { return s.LabelSelector+s.AnnotationSelector != "" }) {
			return errors.New("this release would pass over a labelSelector or an annotationSelector\nhint: use v0.1.2 or later")
		} else if target.FieldPaths == nil {
			target.FieldPaths = []string{types.DefaultReplacementFieldPath}
		}
		err := c.each(func(o *yaml.RNode) (err error) {
			if selects(target.Select.ResId, o) && !slices.ContainsFunc(target.Reject, func(s *types.Selector) bool { return selects(s.ResId, o) }) {
				for _, path := range target.FieldPaths {
					err = cmp.Or(err, putValue(o, utils.SmarterPathSplitter(path, "."), value.Copy(), cmp.Or(target.Options, new(types.FieldOptions))))
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) sourceValue(source *types.SourceSelector) (*yaml.RNode, error) {
	found := slices.DeleteFunc(slices.Clone(c.items), func(o *yaml.RNode) bool { return !selects(source.ResId, o) })
	if len(found) != 1 {
		return nil, fmt.Errorf("its source, %s, must be one object, and matches %d", source.ResId, len(found))
	}
	path := cmp.Or(source.FieldPath, types.DefaultReplacementFieldPath)
	value, err := found[0].Pipe(yaml.Lookup(utils.SmarterPathSplitter(path, ".")...))
	if err != nil || value.IsNilOrEmpty() {
		return nil, errors.Join(fmt.Errorf("its source, %s, has no %s", source.ResId, path), err)
	} else if options := source.Options; options != nil && options.Delimiter != "" {
		parts := strings.Split(yaml.GetValue(value), options.Delimiter)
		if value.YNode().Kind != yaml.ScalarNode || options.Index < 0 || options.Index >= len(parts) {
			return nil, fmt.Errorf("its source has no part %d", options.Index)
		}
		value = value.Copy()
		value.YNode().Value = parts[options.Index]
	}
	return value, nil
}

func putValue(o *yaml.RNode, path []string, value *yaml.RNode, options *types.FieldOptions) error {
	lookup := yaml.Lookup(path...)
	if options.Create {
		lookup = yaml.LookupCreate(value.YNode().Kind, path...)
	}
	field, err := o.Pipe(lookup)
	if err != nil || field == nil {
		return err
	}
	if options.Delimiter != "" {
		if field.YNode().Kind != yaml.ScalarNode {
			return errors.New("a delimiter needs a field that is not a list or map")
		}
		parts := strings.Split(field.YNode().Value, options.Delimiter)
		if at := options.Index; at >= 0 && at < len(parts) {
			parts[at] = yaml.GetValue(value)
		} else {
			parts = slices.Insert(parts, min(max(at, 0), len(parts)), yaml.GetValue(value))
		}
		value.YNode().Value = strings.Join(parts, options.Delimiter)
	}
	field.SetYNode(value.YNode())
	return nil
}
