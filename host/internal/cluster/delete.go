package cluster

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// DeleteOptions adjusts Delete.
type DeleteOptions struct {
	Orphan       bool // release the objects instead of deleting them
	DryRun       bool
	Wait         bool // until the objects are gone
	AllowDeletes *int // refuse to delete more than this many

	NoHooks, TrustStored bool // as in Options
	// Known are objects that a trusted source has. A stored hook that equals one of them does not need TrustStored.
	Known []object.Object

	// Namespaces are where to look for objects that the inventory lacks, besides the namespaces that it names.
	Namespaces []string

	ParentClient *kube.Client // as in Options
	Timeout      time.Duration
	Events       func(Event)
}

// Delete removes a set: its objects, under the same rule as a prune, then its
// parent. What the rule spares is released. If anything fails, the parent stays.
func Delete(ctx context.Context, client *kube.Client, set inventory.Set, opts DeleteOptions) (*Report, error) {
	r := newRun(client, set, nil, Options{NoHooks: opts.NoHooks, TrustStored: opts.TrustStored, namespaces: opts.Namespaces, ParentClient: opts.ParentClient, Wait: opts.Wait, AllowDeletes: opts.AllowDeletes, Timeout: opts.Timeout, Events: opts.Events})
	r.deleting, r.orphaning, r.stored = true, opts.Orphan, newStored(opts.Known)
	if opts.DryRun {
		return r.preview(ctx, nil)
	}
	p, err := r.planAndLock(ctx, nil)
	defer r.unlock(ctx)
	// No Lease can be made in a Namespace that is being deleted, so no other run can write either.
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		r.homeless = true
		p, err = r.plan(ctx, nil)
	}
	if err == nil {
		err = r.dismantle(ctx, p)
	}
	return r.outcome(p), r.finalError(err)
}

func (r *run) dismantle(ctx context.Context, p *plan) error {
	// Deleting the parent's Namespace would take the record with it.
	isHome := func(x *removal) bool { return x.id == namespaceID(r.set.Namespace) && x.Action == Remove }
	home := filter(p.outstanding(), isHome)

	// Like an apply, this changes the parent before any member.
	if err := r.record(ctx, p); err != nil {
		return err
	}
	if err := r.deleteContents(ctx, p, isHome); err != nil {
		return cmp.Or(err, r.record(ctx, p))
	}

	graceful, cancel := withGrace(ctx)
	defer cancel()
	if !r.homeless {
		if err := p.parent.Delete(graceful, r.parentClient); err != nil {
			return err
		}
	}
	if err := r.prune(graceful, p, home); err != nil {
		return problem.New("set %s is deleted, but its Namespace is not: %v", r.set, cmp.Or(home[0].Err, err)).Hint("delete the Namespace by hand")
	}
	return r.awaitDeletes(ctx, p)
}

// deleteContents removes all but the parent and its Namespace. What hooks have left goes last, since a hook may need it.
func (r *run) deleteContents(ctx context.Context, p *plan, isHome func(*removal) bool) error {
	withoutHooks := func(err error) error {
		return problem.Wrap(err).Hint("to delete the set without its hooks, %+v", problem.NoHooks)
	}
	if err := r.runHooks(ctx, p, "pre-"); err != nil {
		return withoutHooks(err)
	}
	if p.left = len(p.hooks) > 0; p.left {
		if err := r.record(ctx, p); err != nil {
			return err
		}
	}
	first := filter(p.outstanding(), func(x *removal) bool { return !isHome(x) && (len(p.hooks) == 0 || x.entry.State != inventory.Hook) })
	if err := r.prune(ctx, p, first); err != nil {
		return err
	} else if err := r.awaitDeletes(ctx, p); err != nil {
		return err
	} else if err := r.runHooks(ctx, p, "post-"); err != nil {
		return withoutHooks(err)
	} else if err := r.removeHookObjects(ctx, p); err != nil {
		return err
	}
	return r.deleteHistory(ctx, p)
}

func (r *run) awaitDeletes(ctx context.Context, p *plan) error {
	if !r.opts.Wait {
		return nil
	}
	left, err := r.awaitGone(ctx, filter(p.removals, (*removal).terminating), r.opts.Timeout)
	if err != nil || len(left) == 0 {
		return err
	}
	return problem.New("%s is still being deleted after %s", left[0].id, r.opts.Timeout).Hint("see which finalizer holds it")
}
