package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// DrainOptions say what a drain may do.
type DrainOptions struct {
	Timeout        time.Duration
	DeleteEmptyDir bool
	DeleteBarePods bool
}

// DefaultDrainTimeout is how long Pods have to leave.
const DefaultDrainTimeout = 5 * time.Minute

// cordonMark annotates a Node that we have cordoned, so that we lift no other cordon.
const cordonMark = "bulkhead.dev/cordoned"

// Node gets a Node by name.
func (c *Cluster) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return c.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

// PodsToEvict returns a Node's unfinished Pods, except static and DaemonSet Pods. A kubelet's rights are enough.
func (c *Cluster) PodsToEvict(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := c.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool {
		owner := metav1.GetControllerOf(&p)
		return metav1.HasAnnotation(p.ObjectMeta, corev1.MirrorPodAnnotationKey) || owner != nil && owner.Kind == "DaemonSet" ||
			p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	}), nil
}

func nameOf(p corev1.Pod) string { return p.Namespace + "/" + p.Name }

// check refuses bare Pods and Pods with emptyDir volumes, unless the options allow them.
func (o DrainOptions) check(pods []corev1.Pod) (failures error) {
	var bare, withData []string
	for _, p := range pods {
		if p.DeletionTimestamp != nil {
			continue
		}
		if metav1.GetControllerOf(&p) == nil && !o.DeleteBarePods {
			bare = append(bare, nameOf(p))
		}
		if slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }) && !o.DeleteEmptyDir {
			withData = append(withData, nameOf(p))
		}
	}
	if bare != nil {
		failures = problem.New("no controller would make these Pods again: %s", strings.Join(bare, ", ")).Hint("to delete them, pass --delete-bare-pods")
	}
	if withData != nil {
		failures = errors.Join(failures, problem.New("these Pods would lose their emptyDir volumes: %s", strings.Join(withData, ", ")).Hint("if they may, pass --delete-emptydir-data"))
	}
	return failures
}

// CheckDrain returns what [Cluster.Drain] would refuse at once. It also reports whether the Node is the cluster's only one.
func (c *Cluster) CheckDrain(ctx context.Context, node string, o DrainOptions) (alone bool, _ error) {
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 2})
	if err != nil || len(nodes.Items) == 1 {
		return err == nil, err
	}
	pods, err := c.PodsToEvict(ctx, node)
	if err = cmp.Or(err, o.check(pods)); err != nil {
		err = fmt.Errorf("the Node %s cannot be drained: %w", node, err)
	}
	return false, err
}

// Drain cordons a Node and evicts its Pods, within their budgets. If that fails, it lifts the cordon.
func (c *Cluster) Drain(ctx context.Context, node string, o DrainOptions) error {
	if alone, err := c.CheckDrain(ctx, node, o); err != nil {
		return err
	} else if alone {
		c.notify(node + " is the only Node, so its Pods have nowhere to go, and it is not drained")
		return nil
	}
	c.notify("drain    Node " + node)
	_, err := c.patchCordon(ctx, node, true, func(n *corev1.Node) bool { return !n.Spec.Unschedulable })
	if err == nil {
		err = system.Await(ctx, cmp.Or(o.Timeout, DefaultDrainTimeout), func() error { return c.evictAll(ctx, node, o) })
	}
	if err != nil {
		return errors.Join(fmt.Errorf("the Node %s cannot be drained: %w", node, err), c.Uncordon(context.WithoutCancel(ctx), node))
	}
	return nil
}

// evictAll requests each Pod's eviction once, and succeeds only if none is left.
func (c *Cluster) evictAll(ctx context.Context, node string, o DrainOptions) (failures error) {
	pods, err := c.PodsToEvict(ctx, node)
	if err := cmp.Or(err, system.Final.Wrap(o.check(pods))); err != nil {
		return err
	}
	for _, p := range pods {
		if err = nil; p.DeletionTimestamp == nil {
			// The client would wait out each Retry-After, one Pod after the other.
			err = c.client.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("eviction").MaxRetries(0).Body(&policyv1.Eviction{
				TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
				ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}, DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(p.UID))},
			}).Do(ctx).Error()
		}
		switch {
		case apierrors.IsTooManyRequests(err) && c.budgetOf(ctx, p) != "":
			err = problem.New("the PodDisruptionBudget %s does not let %s go", c.budgetOf(ctx, p), nameOf(p)).Hint("make room for it on another Node, loosen the budget, or raise --drain-timeout")
		case apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return system.Final.Wrap(err)
		case err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err):
			err = problem.New("%s has not ended", nameOf(p)).Hint("raise --drain-timeout; or if the kubelet is down, pass --no-drain")
		}
		failures = errors.Join(failures, err)
	}
	if failures != nil {
		time.Sleep(time.Second)
	}
	return failures
}

// budgetOf returns the name of a Pod's PodDisruptionBudget, or "".
func (c *Cluster) budgetOf(ctx context.Context, p corev1.Pod) string {
	budgets, err := c.client.PolicyV1().PodDisruptionBudgets(p.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return ""
	}
	for _, budget := range budgets.Items {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(p.Labels)) {
			return budget.Name
		}
	}
	return ""
}

// Uncordon lifts our own cordon, if the Node has one.
func (c *Cluster) Uncordon(ctx context.Context, node string) error {
	lifted, err := c.patchCordon(ctx, node, false, func(n *corev1.Node) bool { return metav1.HasAnnotation(n.ObjectMeta, cordonMark) })
	if apierrors.IsNotFound(err) {
		return nil
	} else if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		err = system.Final.Wrap(err)
	}
	if err != nil {
		return problem.New("the Node %s may still be cordoned: %w", node, err).Hint("run this again, or `kubectl uncordon %s`", node)
	} else if lifted {
		c.notify("uncordon Node " + node)
	}
	return nil
}

// patchCordon sets or lifts our cordon, if wanted returns true for the live Node.
func (c *Cluster) patchCordon(ctx context.Context, node string, on bool, wanted func(*corev1.Node) bool) (patched bool, _ error) {
	mark := map[bool]string{true: `"true"`, false: "null"}[on]
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := c.Node(ctx, node)
		if patched = err == nil && wanted(live); !patched {
			return err
		}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}},"spec":{"unschedulable":%t}}`, live.ResourceVersion, cordonMark, mark, on)
		_, err = c.client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	return patched, err
}
