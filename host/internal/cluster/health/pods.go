package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/internal/text"
)

// withPods adds to the health of a workload what is wrong with one of its Pods. It adds nothing if the Pods
// cannot be listed.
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

// Warnings returns the Warning Events of an object and its Pods that are no older than since. It skips what it
// may not list.
func Warnings(ctx context.Context, client *kube.Client, obj *unstructured.Unstructured, since time.Time) (warnings []string) {
	about := map[types.UID]bool{obj.GetUID(): true}
	for _, pod := range podsOf(ctx, client, obj) {
		about[pod.GetUID()] = true
	}
	events, _ := client.Warnings(ctx, cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	for _, e := range events {
		if about[e.InvolvedObject.UID] && (e.LastTimestamp.IsZero() || !e.LastTimestamp.Time.Before(since)) {
			warnings = append(warnings, fmt.Sprintf("%s %s: %s: %s", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message))
		}
	}
	return warnings
}

// LastLog returns the last log lines of a Pod, or of a Job's newest Pod, or else says why there are none.
func LastLog(ctx context.Context, client *kube.Client, obj *unstructured.Unstructured) string {
	const lines = 20
	pods := podsOf(ctx, client, obj)
	if len(pods) == 0 {
		return ""
	}
	newest := slices.MaxFunc(pods, func(a, b *unstructured.Unstructured) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(newest.Object, &pod) != nil || len(pod.Spec.Containers) == 0 {
		return ""
	}
	container := pod.Spec.Containers[0].Name
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && ended.ExitCode != 0 {
			container = c.Name
			break
		}
	}
	log, err := client.Log(ctx, kube.Pods.Ref(pod.Namespace, pod.Name), container, lines)
	if log = strings.TrimSpace(log); err != nil {
		return fmt.Sprintf("the log of Pod %s cannot be read: %v", pod.Name, err)
	} else if log == "" {
		return fmt.Sprintf("Pod %s has logged nothing", pod.Name)
	}
	return fmt.Sprintf("the log of Pod %s ends:\n  | %s", pod.Name, strings.ReplaceAll(text.Printable(log), "\n", "\n  | "))
}
