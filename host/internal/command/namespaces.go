package command

import (
	"context"
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/size"
)

// SavedNamespaces returns a function that reads Namespaces from a file instead of the cluster, or nil if name is empty.
func SavedNamespaces(name string) render.Namespaces {
	if name == "" {
		return nil
	}
	return func(context.Context, provenance.Destination) (map[string]map[string]string, error) {
		data, err := size.ReadFile(name, files.MaxFile)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		objects, err := object.Read(name, data)
		if err != nil {
			return nil, err
		}
		labels := map[string]map[string]string{}
		for _, obj := range objects {
			if obj.Kind != "Namespace" {
				return nil, fmt.Errorf("%s: %s is not a Namespace", name, obj.ID())
			}
			if labels[obj.Name], _, err = obj.Metadata(); err != nil {
				return nil, err
			}
		}
		if len(labels) == 0 { // probably a failed export, which would prune every per-namespace copy
			return nil, fmt.Errorf("%s holds no Namespace, and every cluster has some", name)
		}
		return labels, nil
	}
}
