package check

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// Health asks whether the kubelet that runs now has joined. A kubelet that has not may still have
// an active unit, a /healthz that says ok, and a Ready Node.
type Health struct {
	Config     node.Config
	Kubeconfig []byte
	Place      system.Place

	restarts *int // how often the kubelet had been restarted at the first look
}

const (
	leasePeriod = 10 * time.Second
	maxCrashes  = 4
)

// started returns the start time of the kubelet's process.
func (h *Health) started(ctx context.Context) (time.Time, error) {
	shown, err := h.Place.Run(ctx, "systemctl", "show", "--property=ActiveState,NRestarts,ExecMainStartTimestampMonotonic", converge.KubeletUnit)
	if err != nil {
		return time.Time{}, err
	}
	property := func(name string) string {
		return append(regexp.MustCompile(`(?m)^`+name+`=(.*)`).FindStringSubmatch(shown), "", "")[1]
	}
	restarts, _ := strconv.Atoi(property("NRestarts"))
	if h.restarts == nil {
		h.restarts = &restarts
	}
	if restarts-*h.restarts >= maxCrashes {
		return time.Time{}, system.Final.New("the kubelet keeps exiting")
	} else if state := property("ActiveState"); state != "active" {
		return time.Time{}, fmt.Errorf("the kubelet's unit is %s", state)
	}
	micros, err := strconv.ParseInt(property("ExecMainStartTimestampMonotonic"), 10, 64)
	return system.WallTime(time.Duration(micros) * time.Microsecond), err
}

// patience returns how long a kubelet must have run before a status that is older than it
// counts as its own. One that finds its status as it would write it leaves it alone, for
// minutes. A status of another version is its predecessor's, unless Sources has a build
// that is not the config's, which a longer wait shows.
func patience(reported, configured string) time.Duration {
	if reported == "v"+configured {
		return leasePeriod
	}
	return 6 * leasePeriod
}

// Check returns a few words on a node that works. The times that it compares are
// all of this machine's clock.
func (h *Health) Check(ctx context.Context) (string, error) {
	started, err := h.started(ctx)
	if err != nil {
		return "", err
	}
	as, err := Access(h.Config, h.Kubeconfig)
	if err != nil {
		return "", err
	}
	var lease coordinationv1.Lease
	var live corev1.Node
	for path, into := range map[string]any{"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/": &lease, "/api/v1/nodes/": &live} {
		a, err := get(ctx, as, path+h.Config.NodeName, into)
		if err == nil {
			err = a.err("the Node " + h.Config.NodeName + " and its Lease")
		}
		if err != nil {
			return "", err
		}
	}
	renewed := lease.Spec.RenewTime
	if renewed == nil || renewed.Time.Before(started) || time.Since(renewed.Time) > 4*leasePeriod {
		return "", errors.New("the kubelet has not renewed its Lease")
	}

	for _, condition := range live.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.LastHeartbeatTime.Time.Before(started) && renewed.Sub(started) < patience(live.Status.NodeInfo.KubeletVersion, h.Config.Cluster.Version) {
			return "", errors.New("the kubelet has not written its status")
		}
		summary := fmt.Sprintf("Node %s is Ready, with kubelet %s", live.Name, live.Status.NodeInfo.KubeletVersion)
		// If we install no network, an add-on provides it, and can be scheduled only once the Node has joined.
		lacksNetwork := regexp.MustCompile(`^container runtime network not ready: [^,]*cni plugin not initialized$`).MatchString(condition.Message)
		if lacksNetwork && !h.Config.HasOwnNetwork() {
			return fmt.Sprintf("Node %s has joined, with kubelet %s, and waits for the cluster's network add-on", live.Name, live.Status.NodeInfo.KubeletVersion), nil
		} else if condition.Status != corev1.ConditionTrue {
			return "", fmt.Errorf("the Node is not Ready: %s", condition.Message)
		}
		return summary, nil
	}
	return "", errors.New("the kubelet has not written its status")
}
