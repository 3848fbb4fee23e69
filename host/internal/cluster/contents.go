package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// contents says what would be lost with a Namespace or a CRD, beyond what this
// run deletes anyway, or returns "". Not being able to look is a reason too.
func (r *run) contents(ctx context.Context, p *plan, container object.ID) string {
	objects, err := r.listContents(ctx, p, container)
	if err != nil {
		return "what it holds could not be checked: " + err.Error()
	}
	for found := true; found; {
		found = false
		for id, meta := range objects {
			if p.doomed.covers(meta) {
				delete(objects, id)
				found = true
			}
		}
	}
	var foreign []string
	for id, meta := range objects {
		if !r.isFixture(id, meta) {
			foreign = append(foreign, id.String())
		}
	}
	if slices.Sort(foreign); len(foreign) > 0 {
		return "it still holds " + someOf(foreign)
	}
	return ""
}

// doomed holds the objects that a run deletes, and those found to descend from
// them. Descendants are remembered because the garbage collector may remove the
// middle of a chain before we look again.
type doomed struct {
	mu                   sync.Mutex
	members, descendants map[types.UID]bool
}

func newDoomed() *doomed {
	return &doomed{members: map[types.UID]bool{}, descendants: map[types.UID]bool{}}
}

func (d *doomed) add(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members[uid] = true
}

// spare takes a member out again, and with it whatever may descend from it.
func (d *doomed) spare(uid types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.members[uid] {
		delete(d.members, uid)
		clear(d.descendants)
	}
}

// covers reports whether an object is doomed, or all of its owners are.
func (d *doomed) covers(meta *metav1.ObjectMeta) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	stays := func(uid types.UID) bool { return !d.members[uid] && !d.descendants[uid] }
	if !stays(meta.UID) {
		return true
	}
	if len(meta.OwnerReferences) == 0 || slices.ContainsFunc(meta.OwnerReferences, func(o metav1.OwnerReference) bool { return stays(o.UID) }) {
		return false
	}
	d.descendants[meta.UID] = true
	return true
}

func (r *run) listContents(ctx context.Context, p *plan, container object.ID) (map[object.ID]*metav1.ObjectMeta, error) {
	kinds, namespace, err := r.containedKinds(ctx, p, container)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	objects := map[object.ID]*metav1.ObjectMeta{}
	// Warnings here would be about kinds that the user never mentioned.
	quiet := r.client.WithWarnings(nil)
	return objects, each(ctx, kinds, func(kind kube.Resource) error {
		items, err := quiet.ListMeta(ctx, kind, namespace, "")
		if namespace != "" && apierrors.IsNotFound(err) {
			return nil // the kind has just gone, as when this run deletes its CRD
		}
		mu.Lock()
		defer mu.Unlock()
		for _, item := range items {
			objects[kind.Ref(item.Namespace, item.Name).ID()] = item
		}
		return err
	})
}

func (r *run) containedKinds(ctx context.Context, p *plan, container object.ID) (kinds []kube.Resource, namespace string, err error) {
	if groupKind(container) == kindNamespace {
		// Afresh, since kinds come and go during a run.
		kinds, err = r.client.Discover().Deletable(ctx, p.departingAPIs())
		return filter(kinds, func(kind kube.Resource) bool { return kind.Namespaced }), container.Name, err
	}
	crd, err := r.client.Get(ctx, kube.CRDs.Ref("", container.Name))
	if err != nil || crd == nil {
		return nil, "", err
	}
	if kinds = servedVersions(crd.Object); len(kinds) == 0 {
		return nil, "", errors.New("it serves no version")
	}
	// Names that were never accepted may be another CRD's.
	if object.Field[string](crd.Object, "status", "acceptedNames", "kind") != kinds[0].Kind {
		return nil, "", fmt.Errorf("the server has not accepted its kind %s", kinds[0].Kind)
	}
	return kinds[:1], "", nil
}

// departingAPIs returns the extension APIs that this run has yet to unregister.
// One may be down, and will be gone when a Namespace is checked again, just
// before its delete.
func (p *plan) departingAPIs() []schema.GroupVersion {
	var apis []schema.GroupVersion
	for _, x := range p.removals {
		if groupKind(x.id) == kindAPIService && x.Action == Remove && x.Outcome == Planned {
			version, group, _ := strings.Cut(x.id.Name, ".")
			apis = append(apis, schema.GroupVersion{Group: group, Version: version})
		}
	}
	return apis
}
