package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// YAML returns the object as `kustomize build` would print it.
func (o Object) YAML() ([]byte, error) {
	printed, err := resource.AppendYAML(nil, o.JSON)
	if err != nil {
		return nil, fmt.Errorf("cannot print %s: %w", resource.Object(o).ID(), err)
	}
	return printed, nil
}

// YAML returns the objects as a stream of documents. For a kustomization, these
// are the bytes of `kustomize build`.
func (r *Rendering) YAML() ([]byte, error) {
	documents, failures := make([][]byte, len(r.Objects)), make([]error, len(r.Objects))
	var next atomic.Int64
	var printers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		printers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(documents)); i = next.Add(1) - 1 {
				documents[i], failures[i] = r.Objects[i].YAML()
			}
		})
	}
	printers.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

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
