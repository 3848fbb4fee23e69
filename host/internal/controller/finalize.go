package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const finalizer = "finalizers.jsonnet.io"

// setFinalizer patches, since an update would write back what the types default.
func (r *reconciliation) setFinalizer(ctx context.Context, wanted bool) error {
	change, before := controllerutil.RemoveFinalizer, r.object.DeepCopy()
	if wanted {
		change = controllerutil.AddFinalizer
	}
	if !change(r.object, finalizer) {
		return nil
	}
	return r.cached.Patch(ctx, r.object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// finalize deletes or orphans the set's objects, and then removes the Konfiguration's finalizer.
func (r *reconciliation) finalize(ctx context.Context) {
	if r.applied != nil {
		r.lastTenant = r.applied.tenant
	}
	r.asked, r.awaited, r.applied = r.request(), nil, nil
	report, err := r.dismantle(ctx)
	if isLockedOut(report, err) {
		note := describe(problem.New("the objects that remain are left, since it can no longer act: %w", err).
			Hint("`bulkhead delete --applyset %s -n %s` removes them", r.key.Name, r.key.Namespace))
		log.FromContext(ctx).Info("abandoned", "message", note)
		r.event(true, "Abandoned", note)
	} else if err != nil && !errors.Is(err, problem.NotFound) {
		r.fail(ctx, because(pruneFailed, err))
		r.due = time.Now().Add(min(r.times.Retry, 2*soon))
		return
	}
	r.due = time.Now().Add(time.Second) // in case the cache was behind
	if err := client.IgnoreNotFound(r.setFinalizer(ctx, false)); err != nil {
		log.FromContext(ctx).Error(err, "cannot remove the finalizer")
	}
}

// isLockedOut reports whether the Konfiguration's identity or its rights are gone. A refusal by a webhook, or
// of the controller itself, is neither. While any delete may yet succeed, the Konfiguration stays.
func isLockedOut(report *cluster.Report, err error) bool {
	return errors.Is(err, problem.LockedOut) && !slices.ContainsFunc(failuresOf(report), func(c cluster.Change) bool { return !errors.Is(c.Err, problem.LockedOut) })
}

func (r *reconciliation) dismantle(ctx context.Context) (_ *cluster.Report, err error) {
	options := cluster.DeleteOptions{Timeout: max(r.times.Timeout, leaseLapse), Wait: r.k.Annotations[konfiguration.DeletionPolicy] == "Foreground"}
	if options.Orphan, err = r.k.Orphans(); err != nil {
		return nil, err
	}
	t, err := r.identify(ctx)
	if errors.Is(err, errGone) && r.isNamespaceGoing(ctx) { // its rights in other namespaces outlast the ServiceAccount
		if account := cmp.Or(r.k.Spec.ServiceAccountName, r.DefaultServiceAccount); r.k.Spec.KubeConfig == nil {
			t, err = r.impersonate(account)
		} else if r.lastTenant != nil {
			t, err = r.lastTenant, nil
		}
	}
	if err != nil {
		return nil, err
	}
	parent, err := inventory.Load(ctx, cmp.Or(t.parentClient, t.client), r.set())
	if err != nil {
		return nil, err
	} else if !r.hasApplied(parent) {
		return nil, nil
	}
	if !options.Orphan && len(parent.Targets) > 1 {
		options.Orphan = true
		r.event(true, "Orphaned", fmt.Sprintf("the set's objects are left, since they come from several targets: %s", strings.Join(parent.Targets, ", ")))
	}
	if !options.Orphan {
		if err := r.takeOver(ctx, t, nil, r.options(t)); err != nil && !r.isNamespaceGoing(ctx) {
			return nil, err
		}
	}
	for _, entry := range cmp.Or(r.status.Snapshot, &konfiguration.Snapshot{}).Entries {
		options.Namespaces = append(options.Namespaces, entry.Namespace)
	}
	options.ParentClient, options.TrustStored, options.NoHooks = t.parentClient, r.k.Spec.TrustStored, r.k.Spec.NoHooks
	if parent.Release.Hooks && !options.Orphan {
		options.Known = r.renderedNow(ctx, t)
	}
	report, err := cluster.Delete(ctx, t.client, r.set(), options)
	r.announce(ctx, report)
	return report, err
}

// renderedNow returns the source's objects, which vouch for the stored hooks. It returns none if the source is gone.
func (r *reconciliation) renderedNow(ctx context.Context, t *tenant) []object.Object {
	r.awaited = map[kube.Ref]string{}
	if from, err := r.fetch(ctx); err == nil {
		if rendered, err := r.render(ctx, from, t); err == nil {
			return rendered.objects
		}
	}
	return nil
}

// hasApplied reports whether this Konfiguration, and not a command, applied the set of its name. If the parent
// is lost or records no applier, the status decides.
func (r *reconciliation) hasApplied(parent *inventory.Parent) bool {
	if parent.Applier != "" {
		return parent.Applier == r.k.UID
	}
	return r.status.Snapshot != nil && (!isInherited(r.status.Snapshot) || !parent.Exists())
}

func (r *reconciliation) isNamespaceGoing(ctx context.Context) bool {
	live, _ := r.own.GetMeta(ctx, kube.Namespaces.Ref("", r.key.Namespace)) // in doubt, the account is gone on purpose
	return live != nil && live.DeletionTimestamp != nil
}
