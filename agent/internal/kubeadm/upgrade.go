package kubeadm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// upgradedSettings are those that only kubeadm's upgrade may change.
var upgradedSettings = []string{versionField, "imageRepository", "etcd", "dns", "proxy"}

func (m *Machine) needsUpgrade() bool {
	return m.Record.Upgrade != nil || !m.Record.CanReturnTo(m.Goal) || parse(m.installed()).LessThan(parse(m.version()))
}

// CanReturnTo reports whether a goal, which may be nil, can be met again with no risk to etcd.
func (r *Record) CanReturnTo(goal *node.ControlPlane) bool {
	return goal != nil && r.Member && r.Upgrade == nil && r.Restoring == "" && Settings(r.Goal.Cluster).differences(goal.Cluster, upgradedSettings...) == nil
}

// RoleLabel is on the Nodes of control planes.
const RoleLabel = "node-role.kubernetes.io/control-plane"

// CheckUpgrade refuses one that would cost etcd its quorum, or break the rules of skew. It changes nothing.
func (m *Machine) CheckUpgrade(ctx context.Context) error {
	client, err := m.client()
	if err != nil {
		return err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return problem.New("an upgrade needs a working control plane: %w", err).Hint("apply the old config first, which repairs it")
	}
	var failures error
	to := parse(m.version())
	for _, n := range nodes.Items {
		_, isControlPlane := n.Labels[RoleLabel]
		switch kubelet := parse(n.Status.NodeInfo.KubeletVersion); {
		case isControlPlane && !slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}):
			failures = errors.Join(failures, problem.New("the control plane %s is not Ready", n.Name).Hint("mend it, or delete its Node if it is gone"))
		case kubelet.Minor()+3 < to.Minor(), isControlPlane && kubelet.Minor()+1 < to.Minor():
			failures = errors.Join(failures, problem.New("the Node %s is at %s, which is too old for a control plane of %s", n.Name, kubelet, to).Hint("upgrade that Node first"))
		case kubelet.Minor() > to.Minor():
			failures = errors.Join(failures, problem.New("the Node %s is at %s, which is newer than %s", n.Name, kubelet, to).Hint("set Cluster.Version to %s", kubelet))
		}
	}
	return errors.Join(failures, m.checkMembers(ctx))
}

// checkMembers refuses to restart this member of etcd while another is down.
func (m *Machine) checkMembers(ctx context.Context) error {
	all, failures := members(ctx, []string{m.Goal.Address})
	for _, member := range all {
		if member.IsLearner || !member.isHealthy(ctx) {
			failures = errors.Join(failures, problem.New("etcd's member %s is not healthy, so restarting this one could cost the quorum", member).Hint("mend that machine, or reset it"))
		}
	}
	return failures
}

// runUpgrade runs kubeadm's upgrade, or one of its phases.
func (m *Machine) runUpgrade(ctx context.Context, first bool, words string) error {
	own := table{"imagePullPolicy": "Never", "ignorePreflightErrors": m.Goal.IgnoreChecks}
	if !first {
		return m.run(ctx, "upgrade node "+words, document(apiVersion, "UpgradeConfiguration", table{"node": own}))
	}
	own[versionField] = m.version()
	return m.run(ctx, "upgrade apply "+words+" --yes", document(apiVersion, "UpgradeConfiguration", table{"apply": own}))
}

// beginUpgrade is the last point from which the machine can simply go back.
func (m *Machine) beginUpgrade(ctx context.Context) error {
	if err := m.awaitHealth(ctx); err != nil {
		return err
	} else if err := errors.Join(m.readSettings(ctx), m.CheckUpgrade(ctx)); err != nil {
		return err
	} else if err := m.runInit(ctx, "config validate", m.Record.Settings.changed(m.Record.Goal.Cluster, m.Goal.Cluster)); err != nil {
		return err
	}
	first := m.Record.Settings.Text(versionField) != m.version()
	if err := m.runUpgrade(ctx, first, "phase preflight"); err != nil {
		return problem.Wrap(err).Hint("if the check CreateJob has failed, a Node lacks the new pause image: `bulkhead node load` puts it there")
	}
	snapshot, err := m.Snapshot(ctx)
	if err != nil {
		return err
	}
	m.Record.Upgrade = &Upgrade{snapshot, first}
	return m.save()
}

func (m *Machine) upgrade(ctx context.Context) error {
	if err := m.awaitHealth(ctx); err != nil {
		return err
	} else if err := m.checkMembers(ctx); err != nil { // an upgrade may be taken up long after it began
		return err
	} else if err := m.upload(ctx); err != nil {
		return err
	} else if err := m.coverNames(ctx, m.ownSettings(ctx), m.Record.Configuring); err != nil {
		return err
	}
	m.Record.Goal = m.Goal
	m.Record.Upgrade.First = m.Record.Upgrade.First || m.Record.Settings.Text(versionField) != m.version()
	if err := m.save(); err != nil {
		return err
	}
	skipped := "preflight"
	if m.Goal.DNSImage != "" {
		skipped += ",addon/coredns"
	}
	if err := m.runUpgrade(ctx, m.Record.Upgrade.First, "--skip-phases="+skipped); err != nil {
		return err
	} else if err := m.setDNSImage(ctx); err != nil {
		return err
	} else if err := m.removeEtcdCopies(); err != nil {
		return err
	} else if err := m.awaitHealth(ctx); err != nil {
		return err
	}
	return m.finish(ctx)
}

// removeEtcdCopies removes the copies of etcd's folder that kubeadm has made since the upgrade began. They hold
// Secrets, are never pruned, and are no safe backup. The snapshot is one.
func (m *Machine) removeEtcdCopies() error {
	snapshot, _ := os.Stat(m.Record.Upgrade.Snapshot)
	if snapshot == nil { // then the copies are the only way back
		return nil
	}
	copies, _ := filepath.Glob(backupsDir + "/kubeadm-backup-etcd-*") // the pattern is well formed
	return removeAll(slices.DeleteFunc(copies, func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || info.ModTime().Before(snapshot.ModTime())
	})...)
}
