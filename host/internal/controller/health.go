package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
)

func (a *applied) mustPoll(now time.Time) bool { return !a.pollAt.IsZero() && !now.Before(a.pollAt) }

// runChecks looks at each of the spec's health checks. It returns nil and a message if all pass.
func (r *reconciliation) runChecks(ctx context.Context, a *applied) (passed string, hasFailed bool, unhealthy error) {
	passed = "every check passes"
	discovery := a.tenant.client.Discover()
	for _, ref := range r.k.Spec.HealthChecks {
		if h := r.healthOf(ctx, a, discovery, ref); h.State != health.Healthy {
			unhealthy = errors.Join(unhealthy, fmt.Errorf("%s %s: %s", ref.Kind, ref.Name, a.Secrets.Mask(h.Reason)))
			hasFailed = hasFailed || h.State == health.Failed
		} else if h.Presumed() {
			passed += fmt.Sprintf("; %s %s: %s", ref.Kind, ref.Name, h.Reason)
		}
	}
	return passed, hasFailed, unhealthy
}

// awaitChecks waits for the health checks, in a run that is rolled back unless they pass.
func (r *reconciliation) awaitChecks(ctx context.Context, a *applied) error {
	for start := time.Now(); ; {
		if _, hasFailed, unhealthy := r.runChecks(ctx, a); unhealthy == nil || hasFailed || time.Since(start) > r.times.Timeout {
			return unhealthy
		} else if err := kube.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// checkHealth looks once, and holds no worker while it waits for the next look.
func (r *reconciliation) checkHealth(ctx context.Context) {
	a := r.applied
	passed, hasFailed, unhealthy := r.runChecks(ctx, a)
	hasFailed = hasFailed || time.Now().After(a.healthBy) && !a.healthBy.IsZero()
	switch {
	case unhealthy == nil:
		a.pollAt, a.healthBy = time.Time{}, time.Time{}
		if r.setCondition(healthy, metav1.ConditionTrue, succeeded, passed); len(r.k.Spec.HealthChecks) == 0 {
			meta.RemoveStatusCondition(&r.status.Conditions, healthy)
		}
		r.status.LastAppliedRevision = a.Revision
		r.conclude(ctx, metav1.ConditionTrue, succeeded, "Applied revision: "+a.Revision)
	case hasFailed:
		a.pollAt = time.Now().Add(min(r.times.Retry, 10*time.Second))
		r.setCondition(healthy, metav1.ConditionFalse, healthCheckFailed, unhealthy.Error())
		r.conclude(ctx, metav1.ConditionFalse, healthCheckFailed, unhealthy.Error())
	default:
		a.pollAt = time.Now().Add(time.Second)
		r.setCondition(healthy, metav1.ConditionUnknown, progressing, unhealthy.Error())
		r.conclude(ctx, metav1.ConditionUnknown, progressing, "waiting for the health checks")
	}
}

func (r *reconciliation) healthOf(ctx context.Context, a *applied, discovery *kube.Discovery, ref konfiguration.Reference) health.Health {
	client := a.tenant.client
	kind, err := discovery.FindAnyVersion(ctx, schema.FromAPIVersionAndKind(cmp.Or(ref.APIVersion, "apps/v1"), ref.Kind))
	if err != nil {
		return health.Health{State: health.Unknown, Reason: err.Error()}
	}
	namespace := ""
	if kind.Namespaced {
		namespace = cmp.Or(ref.Namespace, r.key.Namespace)
	}
	live, err := client.Get(ctx, kind.Ref(namespace, ref.Name))
	if err != nil {
		return health.Health{State: health.Unknown, Reason: err.Error()}
	}
	for member, entry := range a.members {
		if live == nil && entry.Job.Result != "" && member == kind.Ref(namespace, ref.Name) {
			return cluster.HealthOfExpired(entry.Job)
		} else if live == nil && entry.Job.UID != "" && member == kind.Ref(namespace, ref.Name) { // the next repair finds out
			return health.Health{State: health.Progressing, Reason: "it is gone, and its result is not known yet"}
		}
	}
	return health.NewChecker(client).Check(ctx, kind, live, true)
}
