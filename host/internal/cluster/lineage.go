package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// maxOwnerDepth ends a chain of owners that is a cycle.
const maxOwnerDepth = 16

// lineage follows live objects up to their owners. It is not safe for concurrent use.
type lineage struct {
	client    *kube.Client
	discovery *kube.Discovery

	known      map[types.UID]*metav1.ObjectMeta // nil for an owner that is gone
	namespaces map[string]*metav1.ObjectMeta    // nil for a Namespace that cannot be read
	inSet      map[types.UID]bool
	deleted    map[types.UID]object.ID
	// deliverers are the deleted objects whose controllers then delete what they applied.
	deliverers []object.ID
}

// newLineage returns a lineage in which deletes are about to be deleted.
func (r *run) newLineage(p *plan, deletes []*removal) *lineage {
	l := &lineage{
		client: r.client, discovery: p.discovery, namespaces: map[string]*metav1.ObjectMeta{},
		known: map[types.UID]*metav1.ObjectMeta{}, inSet: map[types.UID]bool{}, deleted: map[types.UID]object.ID{},
	}
	add := func(live *metav1.ObjectMeta) {
		if live != nil {
			l.known[live.UID], l.inSet[live.UID] = live, true
		}
	}
	for _, m := range p.members {
		add(m.live)
	}
	for _, x := range p.removals {
		add(x.live)
	}
	for _, x := range deletes {
		if l.deleted[x.live.UID] = x.id; isDeliverer(x.id) {
			l.deliverers = append(l.deliverers, x.id)
		}
	}
	return l
}

// owners returns an object's owners that still exist.
func (l *lineage) owners(ctx context.Context, of *metav1.ObjectMeta) (owners []*metav1.ObjectMeta, _ error) {
	for _, ref := range of.OwnerReferences {
		if _, read := l.known[ref.UID]; !read {
			owner, err := l.read(ctx, ref, of.Namespace)
			if err != nil {
				return nil, err
			}
			l.known[ref.UID] = owner
		}
		if owner := l.known[ref.UID]; owner != nil {
			owners = append(owners, owner)
		}
	}
	return owners, nil
}

func (l *lineage) read(ctx context.Context, ref metav1.OwnerReference, namespace string) (*metav1.ObjectMeta, error) {
	kind, err := l.discovery.FindAnyVersion(ctx, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	if errors.Is(err, kube.ErrNoKind) || err == nil && kind.Namespaced && namespace == "" {
		return &metav1.ObjectMeta{UID: ref.UID}, nil // the garbage collector takes such an owner to exist
	} else if err != nil {
		return nil, err
	} else if !kind.Namespaced {
		namespace = ""
	}
	owner, err := l.client.GetMeta(ctx, kind.Ref(namespace, ref.Name))
	if owner != nil && owner.UID != ref.UID {
		return nil, nil
	}
	return owner, err
}

// goesWith returns the deleted object whose deletion cascades to live, or the zero ID.
func (l *lineage) goesWith(ctx context.Context, live *metav1.ObjectMeta, depth int) (cause object.ID, _ error) {
	if id, deleted := l.deleted[live.UID]; deleted || depth == maxOwnerDepth {
		return id, nil
	}
	for _, id := range l.deliverers {
		if delivers(id, live) && markWith(neverDeleted, live.Labels, live.Annotations) == "" {
			return id, nil
		}
	}
	owners, err := l.owners(ctx, live)
	for _, owner := range owners { // the garbage collector waits for the last of them
		if cause, err = l.goesWith(ctx, owner, depth+1); err != nil || cause == (object.ID{}) {
			break
		}
	}
	return cause, err
}

// namespaceGoesWith is goesWith for a Namespace. It skips a Namespace that is itself among the deletes, which
// has its own guard.
func (l *lineage) namespaceGoesWith(ctx context.Context, name string) (object.ID, error) {
	live, read := l.namespaces[name]
	if !read {
		var err error
		if live, err = l.client.GetMeta(ctx, kube.Namespaces.Ref("", name)); fatal(ctx, err) {
			return object.ID{}, err
		}
		l.namespaces[name] = live
	}
	if live == nil || l.deleted[live.UID] != (object.ID{}) {
		return object.ID{}, nil
	}
	return l.goesWith(ctx, live, 0)
}

// isOfSet reports whether an object is one of the set's, or descends from one.
func (l *lineage) isOfSet(ctx context.Context, live *metav1.ObjectMeta, depth int) (bool, error) {
	if l.inSet[live.UID] || depth == maxOwnerDepth {
		return l.inSet[live.UID], nil
	}
	owners, err := l.owners(ctx, live)
	for _, owner := range owners {
		if found, err := l.isOfSet(ctx, owner, depth+1); found || err != nil {
			return found, err
		}
	}
	return false, err
}

// isDeliverer reports whether an object is a delivery object, such as a HelmRelease. Deleting one may delete
// what it deployed.
func isDeliverer(id object.ID) bool {
	return slices.ContainsFunc(tools, func(t tool) bool { return t.kind == groupKind(id) })
}

// delivers reports whether a live object's marks say that the delivery object id deployed it.
func delivers(id object.ID, live *metav1.ObjectMeta) bool {
	if groupKind(id) == kindKonfiguration && live.Annotations[annotationInventory] == id.Namespace+"_"+id.Name {
		return true
	}
	return slices.ContainsFunc(tools, func(t tool) bool {
		name, _, _ := strings.Cut(metaValue(live, t.nameKey), ":") // Argo CD's tracking id goes on to name the object
		return t.kind == groupKind(id) && (name == id.Name || name == id.Namespace+"_"+id.Name) && (t.namespaceKey == "" || metaValue(live, t.namespaceKey) == id.Namespace)
	})
}
