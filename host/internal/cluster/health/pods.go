package health

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// withPods adds to the health of a workload what is wrong with one of its Pods. It does
// without if the Pods cannot be listed.
func withPods(ctx context.Context, client *kube.Client, object *unstructured.Unstructured, health Health) Health {
	for _, item := range podsOf(ctx, client, object) {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &pod) != nil {
			continue
		}
		if trouble := podTrouble(&pod); trouble != "" {
			health.Reason += fmt.Sprintf("; Pod %s: %s", pod.Name, strings.TrimSuffix(trouble, ": "))
			break
		}
	}
	return health
}

func podsOf(ctx context.Context, client *kube.Client, workload *unstructured.Unstructured) []*unstructured.Unstructured {
	if workload.GetAPIVersion() == "v1" && workload.GetKind() == "Pod" {
		return []*unstructured.Unstructured{workload}
	}
	fields, _, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	var labelSelector metav1.LabelSelector
	if workload.GetNamespace() == "" || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &labelSelector) != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&labelSelector)
	if err != nil || selector.Empty() {
		return nil
	}
	pods, _ := client.List(ctx, kube.Pods, workload.GetNamespace(), selector.String())
	return pods
}

func podTrouble(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Reason + ": " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
			return fmt.Sprintf("container %s: %s: %s", c.Name, waiting.Reason, waiting.Message)
		}
		if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("container %s exited with code %d: %s", c.Name, ended.ExitCode, ended.Reason)
		}
	}
	return ""
}
