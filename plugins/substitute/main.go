// The substitute plugin fills in ${VAR} as Flux's post-build step does, with its
// library. Flux works on an object's YAML, and this on each string by itself, so no
// value can add a field or an object.
package main

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
)

const optOut = "kustomize.toolkit.fluxcd.io/substitute"

func main() {
	guest.Main(func(list *abi.ResourceList) error {
		c := configs.Substitute{Strict: true}
		if err := list.Config(&c); err != nil {
			return err
		}
		vars, err := variablesOf(c, list.Items)
		if err != nil {
			return err
		}
		for i, item := range list.Items {
			if item.Labels()[optOut] != "disabled" && item.Annotations()[optOut] != "disabled" {
				f := filler{list: list, item: item, vars: vars, strict: c.Strict}
				list.Items[i] = f.members(item, nil)
			}
		}
		return nil
	})
}

// variablesOf merges the referenced items' data, the pipeline's variables and
// the step's own. Later ones win.
func variablesOf(c configs.Substitute, items []abi.Object) (map[string]string, error) {
	vars := map[string]string{}
	for _, ref := range c.From {
		found := slices.DeleteFunc(slices.Clone(items), func(o abi.Object) bool { return o.APIVersion() != "v1" || o.Kind() != ref.Kind || o.Name() != ref.Name })
		if len(found) > 1 || len(found) == 0 && !ref.Optional {
			return nil, fmt.Errorf("from: the list has %d objects that are the %s %s\nhint: an earlier step must give exactly one", len(found), ref.Kind, ref.Name)
		}
		for _, source := range found {
			for _, section := range []string{"data", "stringData"} {
				data, _ := source.Get(section).(map[string]any)
				for name, value := range data {
					vars[name] = fmt.Sprint(value)
					if plain, err := base64.StdEncoding.DecodeString(vars[name]); err == nil && ref.Kind == "Secret" && section == "data" {
						vars[name] = string(plain)
					}
				}
			}
		}
	}
	var declared map[string]string
	err := guest.Fact(abi.FactVars, &declared)
	maps.Copy(vars, declared)
	maps.Copy(vars, c.Vars)
	return vars, err
}
