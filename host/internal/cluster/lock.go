package cluster

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/lease"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// planAndLock returns a plan that holds under the set's Lease, which it takes
// unless there is nothing to write.
//
// It plans first if the Lease is free, so that a refused or idle run writes
// nothing at all. Every run changes the parent before it changes a member, so
// that plan still holds if the parent is the same once the Lease is ours.
func (r *run) planAndLock(ctx context.Context, objects []object.Object) (*plan, error) {
	var p *plan
	// Any other error recurs below, if the Lease is needed at all.
	holder, err := lease.Holder(ctx, r.unlocked, r.set.Namespace, r.set.ParentName())
	if fatal(ctx, err) {
		return nil, err
	}
	if holder == "" {
		if p, err = r.plan(ctx, objects); err != nil || !r.deleting && p.needless() {
			return p, err
		}
		if p.missingHome != nil {
			if err := r.createHome(ctx, p.missingHome); err != nil {
				return p, err
			}
		}
	}
	if err := r.lock(ctx); err != nil {
		return p, err
	}
	if p != nil && p.missingHome == nil && !r.lease.Contended && r.opts.Expect == nil {
		parent, err := inventory.Load(ctx, r.parentClient, r.set)
		if err != nil || parent.Version() == p.parent.Version() {
			return p, err
		}
	}
	return r.plan(ctx, objects)
}

func (r *run) lock(ctx context.Context) error {
	held, err := lease.Acquire(ctx, r.unlocked, lease.Options{
		Namespace: r.set.Namespace,
		Name:      r.set.ParentName(),
		Duration:  r.opts.leaseDuration,
		Timeout:   r.opts.Timeout,
		Renewing: func(err error) {
			r.waitingOnce(object.ID{Kind: kindLease.Kind}, "waiting to renew the Lease of set %s: %v", r.set, err)
		},
		Waiting: func(holder string) { r.waiting("waiting for the Lease of set %s, held by %s", r.set, holder) },
	})
	if err != nil {
		return fmt.Errorf("take the Lease of set %s: %w", r.set, err)
	}
	r.lease = held
	return nil
}

func (r *run) unlock(ctx context.Context) {
	if r.lease == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = r.lease.Release(ctx) // if this fails, the Lease lapses
}

// createHome creates the Namespace for the parent and the Lease. It is the only write that no inventory
// records beforehand, so the next run recognizes it by its marks.
func (r *run) createHome(ctx context.Context, home *member) error {
	_, err := r.unlocked.Apply(ctx, home.ref(), home.request(ifAbsent, false), kube.WriteOptions{})
	if apierrors.IsConflict(err) { // another run was first, or our own lost attempt
		var live *metav1.ObjectMeta
		if live, err = r.client.GetMeta(ctx, home.ref()); err == nil && (live == nil || !r.marked(home.id, live)) {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("create %s for set %s: %w", home.id, r.set, err)
	}
	home.Outcome = Done
	r.createdHome = &home.Change
	r.settled(r.createdHome)
	return nil
}
