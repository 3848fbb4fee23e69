package host

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// YAML returns the object as `kustomize build` would print it.
func (o Object) YAML() ([]byte, error) { return resource.Object(o).YAML() }

// YAML returns the objects as a stream of documents. For a kustomization, these
// are the bytes of `kustomize build`.
func (r *Rendering) YAML() ([]byte, error) { return resource.PrintYAML(resources(r.Objects)) }

// JSON returns the objects as one List, indented as kubectl indents.
func (r *Rendering) JSON() ([]byte, error) {
	items := make([][]byte, len(r.Objects))
	for i, object := range r.Objects {
		items[i] = object.JSON
	}
	list := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"List","items":[%s]}`+"\n", bytes.Join(items, []byte(",")))
	var indented bytes.Buffer
	err := json.Indent(&indented, list, "", "    ")
	return indented.Bytes(), err
}
