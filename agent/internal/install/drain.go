package install

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/admin"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Drain says how a Node is emptied before a change that restarts its Pods.
type Drain struct {
	admin.DrainOptions
	Admin *rest.Config // optional on a control plane, which has admin.conf
	Off   bool
}

// RestartsPods reports whether any of the changes restarts Pods.
func RestartsPods(changes []node.Change) bool {
	return slices.ContainsFunc(changes, func(c node.Change) bool { return c.RestartsPods })
}

// ownAccess returns the cluster as a generation's kubelet sees it, or as its administrator does on a control plane.
func (j *Job) ownAccess(g *converge.Generation) (*admin.Cluster, error) {
	health, err := healthOf(g, system.Host)
	if err != nil {
		return nil, err
	}
	as, err := check.Access(health.Config, health.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return admin.Connect(as, j.notify)
}

// administrator returns a client with an administrator's rights, or nil if the run has none.
func (j *Job) administrator(current *converge.Generation) (*admin.Cluster, error) {
	if j.Drain.Admin != nil {
		return admin.Connect(j.Drain.Admin, j.notify)
	} else if current.ControlPlane() != nil {
		return j.ownAccess(current)
	}
	return nil, nil
}

// drain drains the current generation's Node. Without an administrator's rights, the Node must be drained already.
func (j *Job) drain(ctx context.Context, current *converge.Generation) error {
	name := current.Config.NodeName
	cluster, err := j.administrator(current)
	if err != nil {
		return err
	}
	own, err := j.ownAccess(current)
	var seen *corev1.Node
	if err == nil {
		seen, err = own.Node(ctx, name)
	}
	if cluster == nil {
		if err == nil && seen.Spec.Unschedulable {
			if pods, err := own.PodsToEvict(ctx, name); err == nil && len(pods) == 0 {
				return nil
			}
		}
		return problem.New("this restarts the Pods of the Node %s, which has not been drained", name).
			Hint("pass --kubeconfig with an administrator's kubeconfig; or run `kubectl drain %s --ignore-daemonsets` first; or pass --no-drain", name)
	}
	if live, failure := cluster.Node(ctx, name); failure != nil {
		return problem.New("the Node %s cannot be drained: %w", name, failure).Hint("to go on regardless, pass --no-drain")
	} else if err == nil && live.UID != seen.UID {
		return problem.New("the kubeconfig is for another cluster, which also has a Node %s", name).Hint("give this cluster's")
	}
	return cluster.Drain(ctx, name, j.Drain.DrainOptions)
}

// uncordon lifts a cordon of ours, also one that an earlier run has left.
func (j *Job) uncordon(ctx context.Context, current *converge.Generation) error {
	if current == nil || j.Drain.Off {
		return nil
	}
	cluster, err := j.administrator(current)
	if cluster == nil {
		return err
	}
	// A server that has just got its etcd back says that it is ready before it serves objects again.
	return system.Await(ctx, cmp.Or(j.Timeout, defaultTimeout), func() error { return cluster.Uncordon(ctx, current.Config.NodeName) })
}
