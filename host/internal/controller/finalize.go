package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/host/internal/apply"
)

const (
	finalizer = "finalizers.jsonnet.io"

	// deletionPolicy is Config Sync's annotation, which wins over spec.prune.
	deletionPolicy = "configsync.gke.io/deletion-propagation-policy"
)

// setFinalizer patches, since an update would write back what the types default.
func (r *round) setFinalizer(ctx context.Context, wanted bool) error {
	change, before := controllerutil.RemoveFinalizer, r.object.DeepCopy()
	if wanted {
		change = controllerutil.AddFinalizer
	}
	if !change(r.object, finalizer) {
		return nil
	}
	return r.cached.Patch(ctx, r.object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// finalize deletes the set's objects or lets them go, and then lets the Konfiguration go.
func (r *round) finalize(ctx context.Context) {
	r.asked, r.awaited, r.applied = r.request(), nil, nil
	err := r.dismantle(ctx)
	if r.isLockedOut(err) {
		note := fmt.Sprintf("its objects are left, since it can no longer act: %v\nhint: `bulkhead delete --applyset %s -n %s` removes them", err, r.key.Name, r.key.Namespace)
		log.FromContext(ctx).Info("abandoned", "message", note)
		r.event(true, "Abandoned", note)
	} else if err != nil && !errors.Is(err, apply.ErrNoSet) {
		r.fail(ctx, because(pruneFailed, err))
		r.due = time.Now().Add(min(r.times.Retry, 2*soon))
		return
	}
	r.due = time.Now().Add(time.Second) // should the cache have been behind
	if err := client.IgnoreNotFound(r.setFinalizer(ctx, false)); err != nil {
		log.FromContext(ctx).Error(err, "cannot remove the finalizer")
	}
}

// isLockedOut reports whether the identity, its rights or its namespace are gone. The
// engine's errors are masked text by now. A refusal by a webhook, or of the controller
// itself, is none of these.
func (r *round) isLockedOut(err error) bool {
	if err == nil {
		return false
	}
	said := func(words string) bool { return strings.Contains(err.Error(), words) }
	const denied = " is forbidden: User "
	if r.k.Spec.KubeConfig != nil && (said(denied) || said("does not accept the credentials")) {
		return true
	}
	account := cmp.Or(r.k.Spec.ServiceAccountName, r.DefaultServiceAccount)
	return errors.Is(err, errGone) || said(denied+strconv.Quote(r.userOf(account))) || said("because it is being terminated")
}

func (r *round) dismantle(ctx context.Context) error {
	options := apply.DeleteOptions{Timeout: max(r.times.Timeout, leaseLapse)}
	switch policy := r.k.Annotations[deletionPolicy]; policy {
	case "":
		options.Orphan = !r.k.Spec.Prune || r.k.Spec.Suspend
	case "Orphan":
		options.Orphan = true
	case "Foreground":
		options.Wait = true
	default:
		return fmt.Errorf("%s is %q, and can only be Foreground or Orphan\nhint: correct or remove the annotation", deletionPolicy, policy)
	}
	t, err := r.identify(ctx)
	if err != nil {
		return err
	}
	if !options.Orphan {
		if err := r.takeOver(ctx, t, nil, r.options(t)); err != nil {
			return err
		}
	}
	options.Keeper = t.keeper
	report, err := apply.Delete(ctx, t.client, r.set(), options)
	r.announce(ctx, report)
	return err
}
