package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"sigs.k8s.io/kustomize/api/filters/nameref"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

const catalogAPIVersion = "fn.kpt.dev/v1alpha1"

// data returns the settings of a ConfigMap, or of a step's config whose values are all simple.
func (c *call) data() map[string]string {
	section := "data"
	if c.isStepConfig() {
		section = "spec"
	}
	data := map[string]string{}
	if c.config == nil || member(c.config.YNode(), section) == nil {
		return data
	}
	pairs := member(c.config.YNode(), section).Content
	for i := 0; i+1 < len(pairs); i += 2 {
		if data[pairs[i].Value] = pairs[i+1].Value; pairs[i+1].Kind != yaml.ScalarNode {
			data[pairs[i].Value], _ = yaml.String(pairs[i+1]) // it was parsed
		}
	}
	return data
}

func (c *call) isStepConfig() bool {
	return c.config != nil && c.config.GetApiVersion() == abi.ConfigAPIVersion && c.config.GetKind() == abi.ConfigKind
}

// decode reads a config of one of the function's own kinds, or a step's. For a ConfigMap it calls fromData,
// which is nil if the function takes none.
func (c *call) decode(into any, fromData func(map[string]string) error, kinds ...string) error {
	if c.config == nil {
		return errors.New("it needs a config\nhint: set configMap or configPath")
	} else if c.config.GetKind() == "ConfigMap" && fromData != nil {
		return fromData(c.data())
	}
	encoded, err := c.config.MarshalJSON()
	var list abi.ResourceList
	if err = errors.Join(err, json.Unmarshal(encoded, &list.FunctionConfig)); err != nil {
		return err
	} else if c.isStepConfig() {
		return list.Config(into)
	}
	for _, kind := range kinds {
		if c.config.GetApiVersion() == catalogAPIVersion && c.config.GetKind() == kind {
			return renderer.Decode("its config", encoded, into) // the catalog's functions pass over what they do not know
		}
	}
	wanted := "a ConfigMap"
	if fromData == nil {
		wanted = "a " + kinds[0] + " of " + catalogAPIVersion
	} else if len(kinds) > 0 {
		wanted += ", or a " + kinds[0] + " of " + catalogAPIVersion
	}
	return fmt.Errorf("its config must be %s, and is a %s of %s", wanted, c.config.GetKind(), c.config.GetApiVersion())
}

// strictly decodes a ConfigMap's data, which may have no other keys than the struct.
func strictly(data map[string]string, into any) error {
	return (&abi.ResourceList{FunctionConfig: abi.Object{"spec": data}}).Config(into)
}

// fieldSpecs returns a config's further fields, which have had two names.
func fieldSpecs(additional, older []configs.FieldSpec) (specs types.FsSlice, _ error) {
	if additional != nil && older != nil {
		return nil, errors.New("fieldSpecs is the older name of the additional fields; keep only the newer")
	}
	for _, s := range append(additional, older...) {
		specs = append(specs, types.FieldSpec{Gvk: resid.Gvk{Group: s.Group, Version: s.Version, Kind: s.Kind}, Path: s.Path, CreateIfNotPresent: s.Create})
	}
	return specs, nil
}

// defaultTable decodes one of kustomize's tables of fields.
func defaultTable[T any](name string) ([]T, error) {
	patched, ok := any(nameref.Filter{}).(interface{ DefaultTable(name string) string })
	if !ok {
		return nil, renderer.ErrUnpatched
	}
	var tables map[string][]T
	err := yaml.Unmarshal([]byte(patched.DefaultTable(name)), &tables)
	for _, table := range tables { // there is one
		return table, err
	}
	return nil, err
}
