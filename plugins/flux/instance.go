package main

import (
	"cmp"
	"encoding/json"

	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
	"github.com/bulkhead/bulkhead/plugins/internal/fluxsource"
)

// instance returns the source and the Kustomization that the Flux Operator makes of a FluxInstance's sync.
func instance(r *delivery.Reader) (objects []*delivery.Object, _ error) {
	var spec struct {
		Sync      *struct{ Name, Kind, URL, Ref, Path string }
		Kustomize edits
	}
	if err := r.Spec(&spec); err != nil || spec.Sync == nil {
		return nil, err
	}
	type fields = map[string]any
	sync, name := spec.Sync, cmp.Or(spec.Sync.Name, r.Namespace)
	ref := fields{"name": sync.Ref}
	if sync.Kind == "OCIRepository" {
		ref = fields{"tag": sync.Ref}
	}
	metadata := fields{"name": name, "namespace": r.Namespace}
	text, _ := json.Marshal([]fields{ // they hold only strings
		{"apiVersion": fluxsource.APIVersion, "kind": sync.Kind, "metadata": metadata, "spec": fields{"url": sync.URL, "ref": ref}},
		{"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": fields{"path": sync.Path, "prune": true, "sourceRef": fields{"kind": sync.Kind, "name": name}}},
	})
	if err := json.Unmarshal(text, &objects); err != nil {
		return nil, err
	}
	k := delivery.Kustomization{}
	for _, patch := range spec.Kustomize.Patches {
		if patch.Target != nil { // any other names one of the controllers, which are not rendered
			k.Append("patches", patch)
		}
	}
	if len(k) == 0 {
		return objects, nil
	}
	return r.Call("kustomize", objects, configs.Kustomize{Kustomization: k.File().Data})
}
