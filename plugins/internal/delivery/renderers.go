package delivery

import (
	"encoding/json"
	"os"
	"path"

	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
)

// KustomizationNames are the file names that kustomize looks for.
var KustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// KustomizationIn returns the path of a folder's kustomization, or "".
func KustomizationIn(dir string, isFile func(string) bool) string {
	for _, name := range KustomizationNames {
		if isFile(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// IsFile reports whether a path exists and is not a folder.
func IsFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// Kustomization is a kustomization file that is being edited. What the readers do not touch stays as it was written.
type Kustomization map[string]any

// List returns the entries under a key.
func (k Kustomization) List(key string) []any { list, _ := k[key].([]any); return list }

// Append adds entries under a key.
func (k Kustomization) Append(key string, entries ...any) {
	if len(entries) > 0 {
		k[key] = append(k.List(key), entries...)
	}
}

// Named returns the entry under a key that has a name. If there is none, it adds one.
func (k Kustomization) Named(key, name string) map[string]any {
	for _, entry := range k.List(key) {
		if fields, _ := entry.(map[string]any); fields["name"] == name {
			return fields
		}
	}
	added := map[string]any{"name": name}
	k.Append(key, added)
	return added
}

// File encodes the kustomization as a file for kustomize.
func (k Kustomization) File() configs.File {
	data, _ := json.Marshal(k) // it was decoded from JSON
	return configs.File{Data: data}
}

// Call runs a renderer, with the items that it is to transform, if any.
func (r *Reader) Call(plugin string, items []*Object, config any) (objects []*Object, err error) {
	var encoded json.RawMessage
	if items != nil {
		if encoded, err = json.Marshal(items); err != nil {
			return nil, err
		}
	}
	err = r.out.CallWith(plugin, encoded, config, &objects)
	return objects, err
}

// Kustomize builds a kustomization, and says what that depended on.
func (r *Reader) Kustomize(config configs.Kustomize) (_ []*Object, probe configs.KustomizeProbe, _ error) {
	config.Probe = true
	items, err := r.Call("kustomize", nil, config)
	last := len(items) - 1
	if last < 0 || items[last].Kind() != "KustomizeReply" { // it has failed, or is not the built-in
		return items, probe, err
	}
	items[last].Field("spec", &probe)
	return items[:last], probe, err
}

// Render asks the host for a kind of target that no plugin renders.
func Render(target configs.Target) ([]*Object, error) {
	request, _ := json.Marshal(map[string]any{"op": "render", "target": target}) // it holds only strings
	var answer struct{ Items []*Object }
	text, err := guest.Request(request)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer.Items, err
}
