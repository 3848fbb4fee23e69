package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// A stray carries the set's marks, and the inventory lacks it: the parent was lost, or restored from
// an older backup. To find them all takes a list of every kind, so a run looks only if it has cause to.

func (r *run) isStray(p *plan, id object.ID, live *metav1.ObjectMeta) bool {
	_, recorded := p.parent.Entries[id]
	return !recorded && live != nil && live.DeletionTimestamp == nil && r.marked(id, live)
}

// recordStrays adds the strays to the inventory that the plan starts from, and returns their identities.
func (r *run) recordStrays(ctx context.Context, p *plan) (map[object.ID]bool, error) {
	kinds, err := r.client.Discover().Deletable(ctx, nil)
	if fatal(ctx, err) {
		return nil, err
	} else if err != nil {
		r.warn(fmt.Sprintf("set %s may have more objects than its inventory says, and not every API could be searched: %v", r.set, err))
	}
	// Whoever may not list a kind everywhere looks where the set is known to be.
	known := map[string]bool{r.set.Namespace: true}
	for _, namespace := range r.opts.namespaces {
		known[namespace] = true
	}
	for _, id := range slices.Concat(p.parent.IDs(), slices.Collect(maps.Keys(p.declared))) {
		known[id.Namespace] = true
	}
	delete(known, "")

	var mu sync.Mutex
	found := map[object.ID]inventory.Entry{}
	quiet, selector := r.client.WithWarnings(nil), labelPartOf+"="+r.setID // warnings would be about kinds that the user never mentioned
	search := func(kind kube.Resource, namespace string) error {
		objects, err := quiet.ListMeta(ctx, kind, namespace, selector)
		mu.Lock()
		defer mu.Unlock()
		for _, live := range objects {
			if id := kind.Ref(live.Namespace, live.Name).ID(); r.isStray(p, id, live) {
				found[id] = p.entryOfStray(id, kind, live)
			}
		}
		return err
	}
	err = each(ctx, kinds, func(kind kube.Resource) error {
		err := search(kind, "")
		if apierrors.IsForbidden(err) && kind.Namespaced {
			for namespace := range known {
				err = cmp.Or(unlessForbidden(err), search(kind, namespace))
			}
		}
		if fatal(ctx, err) {
			return err
		} else if unlessForbidden(err) != nil && !apierrors.IsNotFound(err) {
			r.warn(fmt.Sprintf("set %s may have more objects than its inventory says, and the %s could not be searched: %v", r.set, kind.Plural, err))
		}
		return nil
	})
	strays := map[object.ID]bool{}
	for id := range found {
		strays[id] = true
	}
	maps.Copy(found, p.parent.Entries)
	p.parent.Entries, p.old.Entries, p.unsaved = found, found, len(strays) > 0 || p.parent.Restored()
	return strays, err
}

func (p *plan) entryOfStray(id object.ID, kind kube.Resource, live *metav1.ObjectMeta) inventory.Entry {
	entry := inventory.Entry{Version: kind.Version, Plural: kind.Plural}
	entry.Fields, entry.Replicas = fields.Fingerprint(live)
	if id == p.home && p.declared[id] == nil && live.Annotations[annotationSource] == "" {
		entry.State = inventory.Home
	}
	if object.HookKey(live.Annotations) != "" {
		entry = inventory.Entry{Version: kind.Version, Plural: kind.Plural, State: inventory.Hook}
	}
	if p.source.Decrypted { // the lost record said which fields hold secrets
		entry.Secret = secret.Everywhere
	}
	return entry
}

// survey locates and reads all that the plan is about, strays included.
func (r *run) survey(ctx context.Context, p *plan) error {
	look := func() (sawStray bool, err error) {
		if err := r.findRemovals(ctx, p); err != nil {
			return false, err
		}
		return r.observe(ctx, p)
	}
	if !r.deleting && !p.parent.Restored() && (p.parent.Exists() || !r.testing) {
		if sawStray, err := look(); err != nil || !sawStray {
			return err
		}
	}
	strays, err := r.recordStrays(ctx, p)
	if err != nil {
		return err
	} else if p.hooksOnly && !p.parent.Exists() && len(strays) == 0 {
		return problem.NotFound.Wrap(r.noSuchSet())
	} else if len(strays) > 0 {
		r.warn(fmt.Sprintf("the inventory of set %s lacks %s with its marks, as after a loss or a restore, so they count as members again", r.set, count(len(strays))))
	}
	_, err = look()
	return err
}
