package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
)

// requestedAt is the annotation with which Flux's users ask for a run.
const requestedAt = "reconcile.fluxcd.io/requestedAt"

// key names a Konfiguration.
type key = types.NamespacedName

type reconciler struct {
	Options
	config *rest.Config  // the controller's own identity
	own    *kube.Client  // likewise
	cached client.Client // for this shard's Konfigurations
	events events.EventRecorder

	watches   *watches
	turns     *turns
	artifacts *otter.Cache[string, tree.Tree]
	runtime   render.Runtime
	memories  sync.Map // of key to *memory
	working   sync.Map // of key to context.CancelFunc
}

// memory is what is kept of a Konfiguration between reconciles. Losing it costs one run.
type memory struct {
	uid    types.UID
	status konfiguration.Status // as it should be; the cache may lag behind it
	saved  []byte               // as it was last written

	asked      string              // the generation and the request that were last run
	due        time.Time           // of the next run
	awaited    map[kube.Ref]string // sources and dependencies, by the resourceVersion that was seen
	lastTenant *tenant             // for when its kubeconfig goes with its namespace
	applied    *applied            // nil unless the last apply succeeded

	namespaces        *seenNamespaces // nil unless the last render asked
	watchedNamespaces map[string]map[string]string
}

// reconciliation is one call of Reconcile.
type reconciliation struct {
	*reconciler
	*memory
	key    key
	object *unstructured.Unstructured
	k      konfiguration.Konfiguration
	times  konfiguration.Times
}

func (r *reconciliation) set() inventory.Set {
	return inventory.Set{Namespace: r.key.Namespace, Name: r.key.Name}
}

// Reconcile does the least that is due: nothing, a look at health, a repair, or a whole run.
func (c *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r, err := c.begin(ctx, request.NamespacedName)
	if r == nil {
		return reconcile.Result{}, err
	}
	if r.k.DeletionTimestamp == nil {
		if err := r.setFinalizer(ctx, true); err != nil {
			return reconcile.Result{}, err
		}
	}
	if gone := r.k.DeletionTimestamp != nil && !slices.Contains(r.k.Finalizers, finalizer); gone || r.k.Spec.Suspend && r.k.DeletionTimestamp == nil {
		c.forget(r.key)
		return reconcile.Result{}, nil
	}

	if work := r.next(); work != nil {
		if !c.turns.take(r.key) {
			return reconcile.Result{RequeueAfter: 10 * time.Second}, nil // in case it is not woken
		}
		defer c.turns.release(r.key)
		if !r.finishes(ctx, work) {
			r.asked = ""
			return reconcile.Result{RequeueAfter: time.Millisecond}, nil // the next run starts from the set's record
		}
		c.watches.follow(r.key, r.followed())
	}
	return reconcile.Result{RequeueAfter: max(time.Until(r.wakeAt()), time.Millisecond)}, client.IgnoreNotFound(r.saveStatus(ctx))
}

func (r *reconciliation) finishes(ctx context.Context, work func(context.Context)) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.working.Store(r.key, cancel)
	work(ctx)
	r.working.Delete(r.key)
	return ctx.Err() == nil
}

// supersede lets an update through if the spec has changed, a run is asked for or deletion has begun. It also
// cancels the work on the old spec, which may be the endless loop or wait that the update fixes.
func (c *reconciler) supersede(update event.UpdateEvent) bool {
	changed := requestOf(update.ObjectOld) != requestOf(update.ObjectNew)
	if changed {
		c.interrupt(client.ObjectKeyFromObject(update.ObjectNew))
	}
	return changed
}

func (c *reconciler) interrupt(k key) {
	if cancel, running := c.working.Load(k); running {
		cancel.(context.CancelFunc)()
	}
}

// begin returns nil if there is no such Konfiguration in this shard.
func (c *reconciler) begin(ctx context.Context, k key) (*reconciliation, error) {
	r := &reconciliation{reconciler: c, key: k, object: emptyKonfiguration()}
	if err := c.cached.Get(ctx, k, r.object); err != nil {
		c.forget(k)
		return nil, client.IgnoreNotFound(err)
	}
	encoded, err := r.object.MarshalJSON()
	if err = errors.Join(err, json.Unmarshal(encoded, &r.k)); err != nil {
		return nil, reconcile.TerminalError(fmt.Errorf("it does not fit the CustomResourceDefinition: %w", err))
	}
	r.times, _ = r.k.Spec.Times() // a run reports the error
	if known, ok := c.memories.Load(k); ok && known.(*memory).uid == r.k.UID {
		r.memory = known.(*memory)
		return r, nil
	}
	r.memory = &memory{uid: r.k.UID, status: r.k.Status}
	r.saved = r.statusPatch()
	c.memories.Store(k, r.memory)
	return r, nil
}

func (c *reconciler) forget(k key) {
	c.memories.Delete(k)
	c.watches.follow(k, nil)
	readyMetric.DeleteLabelValues(k.Namespace, k.Name)
}

func (r *reconciliation) request() string { return requestOf(&r.k.ObjectMeta) }

func requestOf(k metav1.Object) string {
	return fmt.Sprint(k.GetGeneration(), " ", k.GetAnnotations()[requestedAt], " ", k.GetAnnotations()[konfiguration.DeletionPolicy])
}

// next returns the work that is due, or nil.
func (r *reconciliation) next() func(context.Context) {
	now := time.Now()
	switch whole := r.asked != r.request() || !now.Before(r.due) || r.awaitedChanged() || r.namespacesChanged(); {
	case whole && r.k.DeletionTimestamp != nil:
		return r.finalize
	case whole:
		return r.run
	case r.applied == nil:
		return nil
	case r.mustRepair(now), !r.applied.pruneAt.IsZero() && !now.Before(r.applied.pruneAt):
		return r.repair
	case r.applied.mustPoll(now):
		return r.checkHealth
	}
	return nil
}

func (r *reconciliation) wakeAt() time.Time {
	at := r.due
	if a := r.applied; a != nil {
		for _, other := range []time.Time{a.pollAt, a.repairAt, a.pruneAt} {
			if !other.IsZero() && other.Before(at) {
				at = other
			}
		}
	}
	return at
}

func (r *reconciliation) awaitedChanged() bool {
	for ref, seen := range r.awaited {
		if fingerprint, known := r.watches.fingerprint(followed{Ref: ref, cluster: r.home()}); known && fingerprint.ResourceVersion != seen {
			return true
		}
	}
	return false
}

// followed returns the objects whose changes should wake the Konfiguration.
func (r *reconciliation) followed() (all []followed) {
	for ref := range r.awaited {
		all = append(all, followed{Ref: ref, cluster: r.home()})
	}
	if r.namespaces != nil {
		all = append(all, r.namespaces.followed)
	}
	if r.applied != nil {
		for ref := range r.applied.members {
			all = append(all, followed{Ref: ref, cluster: r.applied.tenant.cluster, member: true})
		}
	}
	return all
}
