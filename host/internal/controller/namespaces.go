package controller

import (
	"context"
	"maps"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/render"
)

// seenNamespaces are the live Namespaces that the last render was given, as for a dynamic selector.
type seenNamespaces struct {
	followed
	labels map[string]map[string]string
}

// liveNamespaces lists with the tenant's rights, and remembers the answer.
func (r *reconciliation) liveNamespaces(t *tenant) render.Namespaces {
	return func(ctx context.Context, _ provenance.Destination) (map[string]map[string]string, error) {
		labels, err := t.client.NamespaceLabels(ctx)
		if err == nil {
			r.namespaces = &seenNamespaces{followed{Ref: kube.Namespaces.Ref("", everyName), cluster: t.cluster}, labels}
		}
		return labels, err
	}
}

// namespacesChanged reports whether a Namespace was created, deleted or relabelled since the last render. Each
// state of the watch counts once, so a watch that lags behind the render costs a single run.
func (r *reconciliation) namespacesChanged() bool {
	if r.namespaces == nil {
		return false
	}
	now, known := r.watches.namespaces(r.namespaces.followed)
	if !known || maps.EqualFunc(now, r.watchedNamespaces, maps.Equal) {
		return false
	}
	r.watchedNamespaces = now
	return !maps.EqualFunc(now, r.namespaces.labels, maps.Equal)
}
