// Package health says whether a live object has become what it was asked to
// be. The rules for Kubernetes' own kinds start from kstatus's.
package health

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// State is an object's health.
type State string

// The states of health.
const (
	Healthy     State = "healthy"
	Progressing State = "progressing"
	Failed      State = "failed" // waiting will not help
	Terminating State = "terminating"
	Missing     State = "missing"
	Unknown     State = "unknown" // the object could not be read
)

// Health is a state and its reason. A healthy object has a reason only if it is not obvious.
type Health struct {
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`

	presumed bool
}

// Presume returns the health of an object that counts as healthy only because nothing says otherwise.
func Presume(reason string) Health { return Health{State: Healthy, Reason: reason, presumed: true} }

// Presumed reports whether the health came from [Presume].
func (h Health) Presumed() bool { return h.presumed }

func is(state State, reason string) Health { return Health{State: state, Reason: reason} }

// Immediate reports whether objects of a kind are healthy once they exist.
func Immediate(group, kind string) bool {
	return group == "rbac.authorization.k8s.io" ||
		group == "" && (kind == "ConfigMap" || kind == "Secret" || kind == "ServiceAccount")
}

// Of returns the health of an object, which is nil if it does not exist.
func Of(obj *unstructured.Unstructured) Health {
	if obj == nil {
		return is(Missing, "it does not exist")
	}
	if written, ruled := obj.GetAnnotations()[RuleKey]; ruled && obj.GetDeletionTimestamp() == nil {
		rule, err := ParseRule(written)
		if err != nil {
			return is(Unknown, err.Error())
		}
		verdict := rule(obj)
		if ended, succeeded := JobEnded(obj); ended && !succeeded && verdict.State == Progressing { // it will never be met
			return ofEndedJob(obj)
		}
		return verdict
	}
	ended, _ := JobEnded(obj)
	observed, stated := generationIn(object.Field[any](obj.Object, "status"))
	switch why := waitsOnPurpose(obj); {
	case ended: // its TTL may be removing it
		return ofEndedJob(obj)
	case obj.GetDeletionTimestamp() != nil:
		return is(Terminating, "it is being deleted")
	case why != "":
		return is(Healthy, why)
	case stated && observed < obj.GetGeneration():
		return is(Progressing, fmt.Sprintf("its status is of generation %d, and it has generation %d", observed, obj.GetGeneration()))
	case status.GetLegacyConditionsFn(obj) == nil:
		return byConditions(obj, stated)
	}
	return ofBuiltIn(obj)
}

// JobEnded reports whether an object is a Job that has ended, and how.
func JobEnded(obj *unstructured.Unstructured) (ended, succeeded bool) {
	if kindOf(obj) != "Job.batch" {
		return false, false
	}
	succeeded = conditionOf(obj, "Complete").status == "True"
	return succeeded || conditionOf(obj, "Failed").status == "True", succeeded
}

func ofEndedJob(job *unstructured.Unstructured) Health {
	if failed := conditionOf(job, "Failed"); failed.status == "True" {
		return is(Failed, "Job Failed ("+failed.describe()+")")
	}
	return Health{State: Healthy}
}

func kindOf(obj *unstructured.Unstructured) string {
	return obj.GroupVersionKind().GroupKind().String()
}

// waitsOnPurpose says why an object will not become ready until someone lets it, or returns "".
func waitsOnPurpose(obj *unstructured.Unstructured) string {
	spec := object.Field[map[string]any](obj.Object, "spec")
	switch kind := kindOf(obj); {
	case spec["suspend"] == true || spec["suspended"] == true:
		return "it is suspended"
	case spec["paused"] == true, kind == "Job.batch" && spec["parallelism"] == int64(0):
		return "it is paused"
	case kind == "Pod" && len(object.Field[[]any](spec, "schedulingGates")) > 0:
		return "it waits at a scheduling gate"
	case kind == "DaemonSet.apps" && object.Field[string](spec, "updateStrategy", "type") == "OnDelete":
		status := object.Field[map[string]any](obj.Object, "status")
		if object.Field[int64](status, "observedGeneration") == obj.GetGeneration() && status["numberUnavailable"] == nil {
			return "its Pods are updated only when they are deleted"
		}
	}
	return ""
}

func ofBuiltIn(obj *unstructured.Unstructured) Health {
	result, err := status.Compute(obj)
	switch kind := kindOf(obj); {
	case err != nil:
		return is(Unknown, "cannot read its status: "+err.Error())
	case result.Status == status.FailedStatus && kind == "Deployment.apps" && conditionOf(obj, "Progressing").predates(obj, progressDeadline(obj)):
		return is(Progressing, "its controller has not looked at the latest change yet")
	case result.Status == status.FailedStatus, kind == "Pod" && object.Field[string](obj.Object, "status", "phase") == "Failed":
		return is(Failed, withFailure(result.Message, obj))
	case result.Status != status.CurrentStatus, kind == "Job.batch": // kstatus is content once a Job has started
		return is(Progressing, withFailure(result.Message, obj))
	}
	return Health{State: Healthy}
}

func progressDeadline(deployment *unstructured.Unstructured) time.Duration {
	return time.Duration(object.Field[int64](deployment.Object, "spec", "progressDeadlineSeconds")) * time.Second
}

// withFailure adds the controller's own words to kstatus's counts.
func withFailure(message string, obj *unstructured.Unstructured) string {
	if c := conditionOf(obj, "ReplicaFailure"); c.status == "True" && c.message != "" {
		return fmt.Sprintf("%s (%s)", message, c.message)
	}
	return cmp.Or(message, "it is not ready")
}
