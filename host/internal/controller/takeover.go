package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// What jsonnet-controller leaves on its objects.
const (
	nameLabel      = "jsonnet.io/konfiguration-name"
	namespaceLabel = "jsonnet.io/konfiguration-namespace"
	earlierManager = "jsonnet-controller"
)

// inherits reports whether jsonnet-controller applied an object for this Konfiguration.
// Labels alone prove nothing, since controllers copy them to what they make.
func (r *reconciliation) inherits(live *metav1.ObjectMeta) bool {
	return live.Labels[nameLabel] == r.key.Name && live.Labels[namespaceLabel] == r.key.Namespace && metav1.GetControllerOfNoCopy(live) == nil &&
		slices.ContainsFunc(live.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == earlierManager && e.Operation == metav1.ManagedFieldsOperationApply
		})
}

// takeOver brings into the set what jsonnet-controller applied and the source no longer
// has, so that the usual rule decides about it. The apply itself adopts the rest. There
// can be such objects only while status.snapshot is still jsonnet-controller's.
func (r *reconciliation) takeOver(ctx context.Context, t *tenant, declared []object.Object, options cluster.Options) error {
	snapshot := r.status.Snapshot
	if snapshot == nil || !isInherited(snapshot) {
		return nil
	}
	inSource := map[object.ID]bool{}
	for _, obj := range declared {
		id := obj.ID()
		for _, id.Namespace = range []string{cmp.Or(id.Namespace, r.key.Namespace), ""} {
			inSource[id] = true
		}
	}
	var left []object.Object
	discovery := t.client.Discover()
	for _, entry := range snapshot.Entries {
		for written := range entry.Kinds {
			found, err := r.inherited(ctx, t, discovery, entry.Namespace, written)
			if kube.IsDenied(err) && r.k.DeletionTimestamp != nil { // the other kinds can still be deleted
				continue
			} else if err != nil {
				return fmt.Errorf("looking for jsonnet-controller's objects: %w", err)
			}
			for _, obj := range found {
				if !inSource[obj.ID()] {
					inSource[obj.ID()], left = true, append(left, obj)
				}
			}
		}
	}
	if left == nil {
		return nil
	}
	options.Only = func(object.Object) bool { return true }
	report, err := cluster.Apply(ctx, t.client, r.set(), left, options)
	r.announce(ctx, report)
	return err
}

// inherited returns objects whose apply changes nothing but the marks of ownership.
func (r *reconciliation) inherited(ctx context.Context, t *tenant, discovery *kube.Discovery, namespace, written string) (objects []object.Object, _ error) {
	apiVersion, kindName, _ := strings.Cut(written, ", Kind=")
	kind, err := discovery.FindAnyVersion(ctx, schema.FromAPIVersionAndKind(strings.TrimPrefix(apiVersion, "/"), kindName))
	if errors.Is(err, kube.ErrNoKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	} else if !kind.Namespaced {
		namespace = ""
	}
	all, err := t.client.ListMeta(ctx, kind, namespace, nameLabel+"="+r.key.Name+","+namespaceLabel+"="+r.key.Namespace)
	for _, live := range all {
		if !r.inherits(live) || live.DeletionTimestamp != nil {
			continue
		}
		body, _ := json.Marshal(metav1.PartialObjectMetadata{ // it is plain data
			TypeMeta:   metav1.TypeMeta{APIVersion: kind.APIVersion(), Kind: kind.Kind},
			ObjectMeta: metav1.ObjectMeta{Namespace: live.Namespace, Name: live.Name, Annotations: map[string]string{"client.lifecycle.config.k8s.io/mutation": "ignore"}},
		})
		objects = append(objects, object.Object{APIVersion: kind.APIVersion(), Kind: kind.Kind, Namespace: live.Namespace, Name: live.Name, JSON: body})
	}
	return objects, err
}

// isInherited reports whether jsonnet-controller has written a snapshot: its checksum is SHA-1.
func isInherited(snapshot *konfiguration.Snapshot) bool { return len(snapshot.Checksum) == 40 }
