// Package health says whether a live object has become what it was asked to
// be. The rules are kstatus's, but for Jobs, Pods and APIServices.
package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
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

// Health is a state, with the reason for any but Healthy, and for that one if it is only presumed.
type Health struct {
	State  State
	Reason string
}

// Immediate reports whether objects of a kind are healthy once they exist.
func Immediate(group, kind string) bool {
	return group == "rbac.authorization.k8s.io" ||
		group == "" && (kind == "ConfigMap" || kind == "Secret" || kind == "ServiceAccount")
}

// Of returns the health of an object, which is nil if it does not exist.
func Of(object *unstructured.Unstructured) Health {
	if object == nil {
		return Health{Missing, "it does not exist"}
	}
	result, err := status.Compute(object)
	if err != nil {
		return Health{Unknown, "cannot read its status: " + err.Error()}
	}
	switch result.Status {
	case status.TerminatingStatus:
		return Health{Terminating, "it is being deleted"}
	case status.FailedStatus:
		return Health{Failed, withConditions(result.Message, object)}
	case status.CurrentStatus:
		return stricter(object, result.Message)
	default:
		return Health{Progressing, withConditions(result.Message, object)}
	}
}

// stricter looks again at what kstatus calls Current too soon.
func stricter(object *unstructured.Unstructured, message string) Health {
	switch object.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		if condition(object, "Complete").Status != "True" {
			return Health{Progressing, message}
		}
	case schema.GroupKind{Kind: "Pod"}:
		if phase, _, _ := unstructured.NestedString(object.Object, "status", "phase"); phase == "Failed" {
			return Health{Failed, message}
		}
	case schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}:
		if available := condition(object, "Available"); available.Status != "True" {
			return Health{Progressing, cmp.Or(available.Message, "it is not available yet")}
		}
	}
	return Health{State: Healthy}
}

func condition(object *unstructured.Unstructured, kind string) status.BasicCondition {
	if parsed, err := status.GetObjectWithConditions(object.Object); err == nil {
		for _, c := range parsed.Status.Conditions {
			if c.Type == kind {
				return c
			}
		}
	}
	return status.BasicCondition{}
}

// withConditions adds the controller's own words to kstatus's counts.
func withConditions(message string, object *unstructured.Unstructured) string {
	for _, kind := range []string{"ReplicaFailure", "Failed"} {
		if c := condition(object, kind); c.Status == "True" && c.Message != "" {
			return fmt.Sprintf("%s (%s)", message, c.Message)
		}
	}
	return cmp.Or(message, "it is not ready")
}
