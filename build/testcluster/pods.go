package testcluster

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
)

// RunPods stands in for the kubelets of a namespace, or of all for "", until the test ends. A Pod that is restarted
// becomes ready, and any other succeeds, unless its image has "fail" in its name. It calls started for each.
func (c *Cluster) RunPods(t *testing.T, namespace string, started func()) {
	client := dynamic.NewForConfigOrDie(c.Config).Resource(corev1.SchemeGroupVersion.WithResource("pods"))
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func(ctx context.Context) {
		defer close(done)
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			pods, err := client.Namespace(namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
			if err != nil { // the test is ending
				continue
			}
			for _, item := range pods.Items {
				var pod corev1.Pod
				if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &pod); err != nil {
					t.Error(err)
				}
				item.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(statusOf(pod.Spec)) // it is a struct
				if _, err := client.Namespace(pod.Namespace).UpdateStatus(ctx, &item, metav1.UpdateOptions{}); err == nil {
					started()
				}
			}
		}
	}(t.Context())
}

func statusOf(spec corev1.PodSpec) *corev1.PodStatus {
	main := spec.Containers[0]
	switch fails, restarts := strings.Contains(main.Image, "fail"), spec.RestartPolicy == corev1.RestartPolicyAlways; {
	case fails && restarts:
		crashing := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		return &corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: main.Name, State: crashing}}}
	case fails:
		return &corev1.PodStatus{Phase: corev1.PodFailed}
	case restarts:
		return &corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}}
	}
	return &corev1.PodStatus{Phase: corev1.PodSucceeded}
}
