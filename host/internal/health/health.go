// Package health says whether a live object has become what it was asked to
// be. The rules for Kubernetes' own kinds start from kstatus's.
package health

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/bulkhead/bulkhead/host/internal/resource"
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

// Health is a state, with the reason for any but Healthy, and for that one if it is not the obvious.
type Health struct {
	State  State
	Reason string

	presumed bool
}

// Presume returns the health of an object that counts as healthy only because nothing says otherwise.
func Presume(reason string) Health { return Health{State: Healthy, Reason: reason, presumed: true} }

// Presumed reports whether that is so.
func (h Health) Presumed() bool { return h.presumed }

func is(state State, reason string) Health { return Health{State: state, Reason: reason} }

// Immediate reports whether objects of a kind are healthy once they exist.
func Immediate(group, kind string) bool {
	return group == "rbac.authorization.k8s.io" ||
		group == "" && (kind == "ConfigMap" || kind == "Secret" || kind == "ServiceAccount")
}

// Of returns the health of an object, which is nil if it does not exist.
func Of(object *unstructured.Unstructured) Health {
	if object == nil {
		return is(Missing, "it does not exist")
	}
	ended, _ := JobEnded(object)
	observed, stated := generationIn(resource.Field[any](object.Object, "status"))
	switch why := waitsOnPurpose(object); {
	case ended: // its TTL may be removing it
		return ofEndedJob(object)
	case object.GetDeletionTimestamp() != nil:
		return is(Terminating, "it is being deleted")
	case why != "":
		return is(Healthy, why)
	case stated && observed < object.GetGeneration():
		return is(Progressing, fmt.Sprintf("its status is of generation %d, and it has generation %d", observed, object.GetGeneration()))
	case status.GetLegacyConditionsFn(object) == nil:
		return byConditions(object, stated)
	}
	return ofBuiltIn(object)
}

// JobEnded reports whether an object is a Job that has ended, and how.
func JobEnded(object *unstructured.Unstructured) (ended, succeeded bool) {
	if kindOf(object) != "Job.batch" {
		return false, false
	}
	succeeded = conditionOf(object, "Complete").status == "True"
	return succeeded || conditionOf(object, "Failed").status == "True", succeeded
}

func ofEndedJob(job *unstructured.Unstructured) Health {
	if failed := conditionOf(job, "Failed"); failed.status == "True" {
		return is(Failed, "Job Failed ("+failed.describe()+")")
	}
	return Health{State: Healthy}
}

func kindOf(object *unstructured.Unstructured) string {
	return object.GroupVersionKind().GroupKind().String()
}

// waitsOnPurpose says why an object will not become ready until someone lets it, or returns "".
func waitsOnPurpose(object *unstructured.Unstructured) string {
	spec := resource.Field[map[string]any](object.Object, "spec")
	switch kind := kindOf(object); {
	case spec["suspend"] == true || spec["suspended"] == true:
		return "it is suspended"
	case spec["paused"] == true, kind == "Job.batch" && spec["parallelism"] == int64(0):
		return "it is paused"
	case kind == "Pod" && len(resource.Field[[]any](spec, "schedulingGates")) > 0:
		return "it waits at a scheduling gate"
	case kind == "DaemonSet.apps" && resource.Field[string](spec, "updateStrategy", "type") == "OnDelete":
		status := resource.Field[map[string]any](object.Object, "status")
		if resource.Field[int64](status, "observedGeneration") == object.GetGeneration() && status["numberUnavailable"] == nil {
			return "its Pods are updated only when they are deleted"
		}
	}
	return ""
}

func ofBuiltIn(object *unstructured.Unstructured) Health {
	result, err := status.Compute(object)
	switch kind := kindOf(object); {
	case err != nil:
		return is(Unknown, "cannot read its status: "+err.Error())
	case result.Status == status.FailedStatus && kind == "Deployment.apps" && conditionOf(object, "Progressing").predates(object, progressDeadline(object)):
		return is(Progressing, "its controller has not looked at the latest change yet")
	case result.Status == status.FailedStatus, kind == "Pod" && resource.Field[string](object.Object, "status", "phase") == "Failed":
		return is(Failed, withFailure(result.Message, object))
	case result.Status != status.CurrentStatus, kind == "Job.batch": // kstatus is content once a Job has started
		return is(Progressing, withFailure(result.Message, object))
	}
	return Health{State: Healthy}
}

func progressDeadline(deployment *unstructured.Unstructured) time.Duration {
	return time.Duration(resource.Field[int64](deployment.Object, "spec", "progressDeadlineSeconds")) * time.Second
}

// withFailure adds the controller's own words to kstatus's counts.
func withFailure(message string, object *unstructured.Unstructured) string {
	if c := conditionOf(object, "ReplicaFailure"); c.status == "True" && c.message != "" {
		return fmt.Sprintf("%s (%s)", message, c.message)
	}
	return cmp.Or(message, "it is not ready")
}
