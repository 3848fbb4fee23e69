package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// The static Pods.
const (
	etcd      = "etcd"
	apiServer = "kube-apiserver"
)

var (
	kubernetesPods = []string{apiServer, "kube-controller-manager", "kube-scheduler"}
	staticPods     = append([]string{etcd}, kubernetesPods...)
)

func manifestOf(pod string) string { return manifestsDir + "/" + pod + ".yaml" }

// containerIn returns the first of a manifest, which is empty if that cannot be read.
func containerIn(manifest string) corev1.Container {
	var pod corev1.Pod
	if yaml.Unmarshal([]byte(system.Read(manifest)), &pod) != nil || len(pod.Spec.Containers) == 0 {
		return corev1.Container{}
	}
	return pod.Spec.Containers[0]
}

// tagOf returns that of a static Pod's image, or "" if it has no manifest.
func tagOf(pod string) string {
	image, _, _ := strings.Cut(containerIn(manifestOf(pod)).Image, "@")
	return image[strings.LastIndex(image, ":")+1:]
}

// running returns the IDs of a static Pod's containers that run.
func running(ctx context.Context, pod string) (ids []string, _ error) {
	tasks, err := system.Host.Ctr(ctx, nil, "tasks", "list")
	if err != nil {
		return nil, err
	}
	all, err := system.Host.Ctr(ctx, nil, "containers", "list", "--quiet",
		`labels."io.kubernetes.pod.namespace"==kube-system,labels."io.kubernetes.container.name"==`+pod)
	return slices.DeleteFunc(strings.Fields(all), func(id string) bool {
		return !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(id) + `\s+\d+\s+RUNNING`).MatchString(tasks)
	}), err
}

// gracePeriod is how long a container has to end by itself. An API server would wait a minute for its watches, and serve nobody.
const gracePeriod = 5 * time.Second

// endOld waits until none of some containers of a static Pod runs, and kills those that outlast a grace period.
func (m *Machine) endOld(ctx context.Context, pod string, old []string, grace time.Duration) error {
	deadline := time.Now().Add(grace)
	return system.Await(ctx, m.Timeout, func() error {
		now, err := running(ctx, pod)
		for _, id := range now {
			if !slices.Contains(old, id) {
				continue
			} else if err = fmt.Errorf("the old %s is still running", pod); time.Now().After(deadline) {
				_, _ = system.Host.Ctr(ctx, nil, "tasks", "kill", "--signal=SIGKILL", id) // it may have just ended
			}
		}
		return err
	})
}

// end ends the containers of static Pods. A kubelet that runs starts them again.
func (m *Machine) end(ctx context.Context, pods ...string) error {
	for _, pod := range pods {
		old, err := running(ctx, pod)
		if err := cmp.Or(err, m.endOld(ctx, pod, old, 0)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) checkRunning(ctx context.Context) error {
	for _, name := range staticPods {
		if ids, err := running(ctx, name); err != nil {
			return err
		} else if len(ids) == 0 {
			return fmt.Errorf("%s is not running%s", name, m.lastWords(name))
		}
	}
	return nil
}

// Health returns an error unless all four Pods that run now are ready.
func (m *Machine) Health(ctx context.Context) error {
	client, err := m.client()
	if err != nil {
		return err
	}
	if err := m.checkRunning(ctx); err != nil {
		return err
	} else if err := client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return fmt.Errorf("this machine's API server is not ready: %w%s", err, m.lastWords(apiServer))
	}
	for _, name := range staticPods {
		pod, err := client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, name+"-"+m.Goal.NodeName, metav1.GetOptions{})
		ids, failure := running(ctx, name)
		if err := cmp.Or(err, failure); err != nil {
			return err
		} else if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
			return s.Ready && slices.Contains(ids, strings.TrimPrefix(s.ContainerID, "containerd://"))
		}) || !isSameProgram(pod.Spec.Containers[0], containerIn(manifestOf(name))) {
			return fmt.Errorf("%s is not ready%s", name, m.lastWords(name))
		}
	}
	return nil
}

func isSameProgram(a, b corev1.Container) bool {
	return a.Image == b.Image && slices.Equal(a.Command, b.Command)
}

func (m *Machine) awaitHealth(ctx context.Context) error {
	return system.Await(ctx, m.Timeout, func() error { return m.Health(ctx) })
}

// lastWords returns the end of a static Pod's newest log that has any, as further lines of an error.
func (m *Machine) lastWords(pod string) (words string) {
	logs, _ := filepath.Glob("/var/log/pods/kube-system_" + pod + "-" + m.Goal.NodeName + "_*/" + pod + "/*.log") // the pattern is well formed
	if logs == nil {
		return ""
	}
	modified := func(name string) int64 {
		if info, err := os.Stat(name); err == nil && info.Size() > 0 {
			return info.ModTime().UnixNano()
		}
		return 0
	}
	lines := strings.Split(system.Read(slices.MaxFunc(logs, func(a, b string) int { return cmp.Compare(modified(a), modified(b)) })), "\n")
	for _, line := range lines[max(0, len(lines)-4):] {
		parts := strings.SplitN(line, " ", 4) // a time, a stream, a flag and the text
		words += fmt.Sprintf("\n  %.300s", system.WithoutSecrets(parts[len(parts)-1]))
	}
	return words
}
