package kubeadm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/linediff"
)

// goalDiff shows how the settings change. The first goal may be nil.
func goalDiff(from, to *node.ControlPlane) string {
	show := func(g *node.ControlPlane) string {
		if g == nil {
			return ""
		}
		shown, _ := yaml.Marshal(node.ControlPlane{NodeName: g.NodeName, Address: g.Address, Cluster: g.Cluster, Proxy: g.Proxy}) // it was decoded
		return string(shown)
	}
	lines := strings.SplitAfterN(linediff.Unified("now", "wanted", show(from), show(to)), "\n", 3)
	return lines[len(lines)-1]
}

// configure changes settings that leave etcd alone, and so can be changed back. The cluster gets them only once
// this machine is seen to work with them.
func (m *Machine) configure(ctx context.Context) error {
	settings := m.ownSettings(ctx).changed(m.Record.Goal.Cluster, m.Goal.Cluster)
	if err := m.runInit(ctx, "config validate", settings); err != nil {
		return err
	}
	unfinished := m.Record.Configuring // which may have left other names than the record's
	m.Record.Configuring = true
	if err := m.save(); err != nil {
		return err
	} else if err := m.coverNames(ctx, settings, unfinished); err != nil {
		return err
	}
	for _, pod := range kubernetesPods {
		before := system.Read(manifestOf(pod))
		old, err := running(ctx, pod)
		if err == nil {
			err = m.phases(ctx, settings, "control-plane "+strings.TrimPrefix(pod, "kube-"))
		}
		if err == nil && system.Read(manifestOf(pod)) != before {
			err = m.endOld(ctx, pod, old, gracePeriod)
		}
		if err != nil {
			return err
		}
	}
	if err := m.awaitHealth(ctx); err != nil {
		return err
	} else if err := m.upload(ctx); err != nil {
		return err
	}
	return m.finish(ctx)
}

// configureProxy also restarts kube-proxy, which exits or goes on as before when its config changes. Its Pods carry
// the config's digest, so they restart once, however many control planes or runs make the change.
func (m *Machine) configureProxy(ctx context.Context) error {
	const name = "kube-proxy"
	var config []byte
	err := m.edit(ctx, name, "config.conf", func(live Settings, _ *metav1.ObjectMeta) Settings {
		live = live.changed(m.Record.Goal.Proxy, m.Goal.Proxy)
		config, _ = yaml.Marshal(live) // it was decoded
		return live
	})
	if err != nil {
		return err
	}
	client, err := m.client()
	if err != nil {
		return err
	}
	restart := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"bulkhead.dev/config":"%x"}}}}}`, sha256.Sum256(config))
	_, err = client.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, name, types.MergePatchType, restart, metav1.PatchOptions{})
	return err
}
