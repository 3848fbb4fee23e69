package main

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

// workloads are the kinds that make Pods.
var workloads = map[objectKind]struct {
	template string
	owner    string   // the apiVersion and kind of the Pods' owner, if that is not the workload
	labels   []string // that the controller adds
}{
	{"apps", "Deployment"}:                    {"spec.template", "apps/v1 ReplicaSet", []string{"pod-template-hash"}},
	{"apps", "ReplicaSet"}:                    {"spec.template", "", nil},
	{"apps", "StatefulSet"}:                   {"spec.template", "", []string{"controller-revision-hash", "statefulset.kubernetes.io/pod-name"}},
	{"apps", "DaemonSet"}:                     {"spec.template", "", []string{"controller-revision-hash"}},
	{"batch", "Job"}:                          {"spec.template", "", jobLabels},
	{"batch", "CronJob"}:                      {"spec.jobTemplate.spec.template", "batch/v1 Job", jobLabels},
	{"", "ReplicationController"}:             {"spec.template", "", nil},
	{"argoproj.io", "Rollout"}:                {"spec.template", "apps/v1 ReplicaSet", []string{"rollouts-pod-template-hash"}},
	{"apps.openshift.io", "DeploymentConfig"}: {"spec.template", "v1 ReplicationController", nil},
}

var jobLabels = []string{"job-name", "batch.kubernetes.io/job-name"}

// podOf returns a Pod as a workload's controller would create it, or nil for any other object. What
// the controller makes up, such as the end of the name, has the workload's name in its place.
func (c *cluster) podOf(o *check.Object) *check.Object {
	w, known := workloads[objectKind{o.GroupVersionKind().Group, o.GetKind()}]
	written, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(w.template, ".")...)
	template, _ := written.(map[string]any)
	if !known || template["spec"] == nil {
		return nil
	}
	pod := o.Derive(runtime.DeepCopyJSON(template), w.template)
	if _, ok := pod.Object["metadata"].(map[string]any); !ok {
		pod.Object["metadata"] = map[string]any{}
	}
	pod.SetAPIVersion("v1")
	pod.SetKind("Pod")
	pod.SetName(o.GetName() + "-0")
	pod.SetGenerateName(o.GetName() + "-")
	pod.SetNamespace(o.GetNamespace())
	apiVersion, kind, _ := strings.Cut(cmp.Or(w.owner, o.GetAPIVersion()+" "+o.GetKind()), " ")
	pod.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: o.GetName(), Controller: new(true), BlockOwnerDeletion: new(true)}})
	// Labels or volumes of the wrong type stay as they are.
	for _, key := range w.labels {
		_ = unstructured.SetNestedField(pod.Object, o.GetName(), "metadata", "labels", key)
	}
	claims, _, _ := unstructured.NestedSlice(o.Object, "spec", "volumeClaimTemplates")
	for _, claim := range claims {
		fields, _ := claim.(map[string]any)
		name, _, _ := unstructured.NestedString(fields, "metadata", "name")
		volumes, _, _ := unstructured.NestedSlice(pod.Object, "spec", "volumes")
		volume := map[string]any{"name": name, "persistentVolumeClaim": map[string]any{"claimName": name + "-" + pod.GetName()}}
		_ = unstructured.SetNestedSlice(pod.Object, append(volumes, volume), "spec", "volumes")
	}
	return pod
}
