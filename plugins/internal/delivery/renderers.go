package delivery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/charts"
	"github.com/bulkhead/bulkhead/plugins/internal/kindtable"
)

// KustomizationNames are those that kustomize looks for.
var KustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// KustomizationIn returns the path of a folder's, or "".
func KustomizationIn(dir string, isFile func(string) bool) string {
	for _, name := range KustomizationNames {
		if isFile(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// IsFile reports whether there is one at a path.
func IsFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// Kustomization is one that is being edited. What the readers do not touch stays as it was written.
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

// File returns it as a file for kustomize.
func (k Kustomization) File() configs.File {
	data, _ := json.Marshal(k) // it was decoded from JSON
	return configs.File{Data: data}
}

// Call runs a renderer, with items if it is to change those.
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

// Chart is what one gives.
type Chart struct {
	CRDs, Objects []*Object
	Sought        []string // what it looked up
}

// Helm renders a chart as a first install. If the config has no API versions, they are Kubernetes' own and those of the flag.
func (r *Reader) Helm(config configs.Helm) (chart Chart, _ error) {
	if config.KubeVersion = cmp.Or(config.KubeVersion, r.Config.KubeVersion); config.KubeVersion == "" {
		r.Assume("charts are installed for the first time, on Kubernetes 1.37 with only its own APIs; --kube-version and --api-versions say otherwise")
	}
	if config.APIVersions == nil {
		kinds, _, err := kindtable.Read()
		if config.APIVersions = slices.Clone(r.Config.APIVersions); err != nil {
			return chart, err
		}
		for _, k := range kinds {
			if k.RemovedIn == "" {
				config.APIVersions = append(config.APIVersions, k.APIVersion+"/"+k.Kind)
			}
		}
	}
	config.AsText = true
	reply, err := charts.Ask(r.out, nil, config)
	for _, d := range reply.Documents {
		_, inChart, _ := strings.Cut(d.Template, "/")
		source := d.Template
		if config.Chart != "" {
			source = path.Join(config.Chart, inChart)
		}
		objects, err := Parse(source, d.Text)
		if err != nil {
			return chart, fmt.Errorf("%s: %w", d.Template, err)
		} else if d.CRD {
			chart.CRDs = append(chart.CRDs, objects...)
		} else {
			chart.Objects = append(chart.Objects, objects...)
		}
	}
	chart.Sought = reply.Sought
	return chart, err
}

// FetchChart returns the config of a remote chart. If that cannot be had, and its values name a source, it may lead back to the project.
func FetchChart(remote abi.Remote, values string) (configs.Helm, error) {
	folder := ""
	if strings.Contains(values, "repoURL") || strings.Contains(values, "sourceRef") {
		folder = "."
	}
	if remote.As = abi.RemoteChart; remote.Ref == "*" {
		remote.Ref = ""
	}
	dir, err := Fetch(remote, folder)
	return configs.Helm{Chart: dir, Unpacked: true}, err
}

// MergeValues merges as Helm does. It changes neither, and the result shares the maps that only one of them has.
func MergeValues(base, over map[string]any) map[string]any {
	merged := make(map[string]any, len(base))
	maps.Copy(merged, base)
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if earlier, wasMap := merged[key].(map[string]any); isMap && wasMap {
			value = MergeValues(earlier, inner)
		}
		merged[key] = value
	}
	return merged
}
