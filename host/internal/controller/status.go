package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// The conditions.
const (
	ready   = "Ready"
	healthy = "Healthy"
)

// Their reasons.
const (
	progressing        = "Progressing"
	succeeded          = "ReconciliationSucceeded"
	failed             = "ReconciliationFailed"
	dependencyNotReady = "DependencyNotReady"
	artifactFailed     = "ArtifactFailed"
	buildFailed        = "BuildFailed"
	validationFailed   = "ValidationFailed"
	storageFailed      = "StorageOperationFailed"
	pruneFailed        = "PruneFailed"
	healthCheckFailed  = "HealthCheckFailed"
	rolledBack         = "RolledBack"
)

// The longest texts, in bytes.
const (
	maxMessage = 20_000
	maxNote    = 1024 // of an event
)

// soon is the longest delay before a transient error is retried.
const soon = 5 * time.Second

func isTransient(err error) bool { return errors.Is(err, problem.Transient) || kube.IsTransient(err) }

// because marks an error with the reason that a condition gives for it.
func because(reason problem.Kind, err error) error { return reason.Wrap(err) }

func reasonOf(err error) string {
	for _, reason := range []problem.Kind{dependencyNotReady, artifactFailed, buildFailed, pruneFailed} {
		if errors.Is(err, reason) && !isTransient(err) {
			return string(reason)
		}
	}
	switch {
	case errors.Is(err, cluster.ErrRolledBack):
		return rolledBack
	case isTransient(err):
	case errors.Is(err, cluster.ErrRecord):
		return storageFailed
	case errors.Is(err, cluster.ErrPrune):
		return pruneFailed
	case errors.Is(err, problem.Invalid):
		return validationFailed
	}
	return failed
}

// fieldNames are the settings that a Konfiguration or the operator has. A hint that names another is left out.
var fieldNames = map[problem.Setting]string{
	problem.Adopt:         "spec.adopt",
	problem.AllowDeletes:  "spec.allowDeletes",
	problem.Decrypt:       "spec.decryption",
	problem.Force:         "spec.force",
	problem.Pipeline:      "spec.pipeline",
	problem.PruneFirst:    "spec.pruneFirst",
	problem.Timeout:       "spec.timeout",
	problem.TrustStored:   "spec.trustStored",
	problem.NoHooks:       "spec.noHooks",
	problem.Var:           "spec.vars",
	problem.ClusterName:   "the operator's --cluster-name",
	problem.PluginMemory:  "the operator's --plugin-memory",
	problem.PluginOutput:  "the operator's --plugin-output",
	problem.PluginTimeout: "the operator's --plugin-timeout",
}

// describe formats an error for a status or an event.
func describe(err error) string {
	return problem.FormatWith(err, func(s problem.Setting) string { return fieldNames[s] })
}

// fail records an error, and when to try again.
func (r *reconciliation) fail(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	delay := r.times.Retry
	if _, unreachable := errors.AsType[*net.OpError](err); unreachable || isTransient(err) {
		delay = min(delay, soon)
	}
	r.due = time.Now().Add(delay)
	meta.RemoveStatusCondition(&r.status.Conditions, healthy)
	r.conclude(ctx, metav1.ConditionFalse, reasonOf(err), describe(err))
}

// progress shows that a run is under way, if the spec, the revision or the request is new. An interval alone
// writes nothing.
func (r *reconciliation) progress(ctx context.Context, revision string) error {
	s := &r.status
	if s.ObservedGeneration == r.k.Generation && s.LastAttemptedRevision == revision && s.LastHandledReconcileAt == r.k.Annotations[requestedAt] {
		return nil
	}
	s.LastAttemptedRevision = revision
	r.setCondition(ready, metav1.ConditionUnknown, progressing, "reconciliation in progress")
	return r.saveStatus(ctx)
}

// conclude sets Ready, and logs and records an Event if the verdict has changed.
func (r *reconciliation) conclude(ctx context.Context, status metav1.ConditionStatus, reason, message string) {
	r.status.ObservedGeneration, r.status.LastHandledReconcileAt = r.k.Generation, r.k.Annotations[requestedAt]
	isReady := 0.0
	if status == metav1.ConditionTrue {
		isReady = 1
	}
	readyMetric.WithLabelValues(r.key.Namespace, r.key.Name).Set(isReady)
	if r.setCondition(ready, status, reason, message) && status != metav1.ConditionUnknown {
		log.FromContext(ctx).Info("reconciled", "reason", reason, "revision", r.status.LastAttemptedRevision, "message", clip(message, maxMessage))
		r.event(status == metav1.ConditionFalse, reason, message)
	}
}

func (r *reconciliation) setCondition(kind string, status metav1.ConditionStatus, reason, message string) (changed bool) {
	return meta.SetStatusCondition(&r.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: clip(message, maxMessage), ObservedGeneration: r.k.Generation,
	})
}

func clip(message string, limit int) string {
	if message = text.Printable(message); len(message) > limit {
		message = strings.ToValidUTF8(message[:limit-len("…")], "") + "…"
	}
	return message
}

func (r *reconciliation) event(warning bool, reason, note string) {
	kind := corev1.EventTypeNormal
	if warning {
		kind = corev1.EventTypeWarning
	}
	r.events.Eventf(r.object, nil, kind, reason, "Reconcile", "%s", clip(note, maxNote))
}

// statusPatch returns a JSON patch that replaces the whole status. It tests the UID, so it fails on a recreated object.
func (r *reconciliation) statusPatch() []byte {
	type operation[T any] struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value T      `json:"value"`
	}
	patch, _ := json.Marshal([]any{ // it is plain data
		operation[types.UID]{"test", "/metadata/uid", r.uid}, operation[konfiguration.Status]{"add", "/status", r.status},
	})
	return patch
}

func (r *reconciliation) saveStatus(ctx context.Context) error {
	patch := r.statusPatch()
	if bytes.Equal(patch, r.saved) {
		return nil
	}
	err := r.cached.Status().Patch(ctx, r.object, client.RawPatch(types.JSONPatchType, patch))
	if err == nil {
		r.saved = patch
	}
	return err
}
