package kubeadm

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/util/cert"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Step is one change to the control plane.
type Step struct {
	node.Change
	Do func(context.Context) error
	// Upgrades says that the kubelet's files are to wait for it.
	Upgrades bool
}

func step(action, thing string, do func(context.Context) error) Step {
	return Step{Change: node.Change{Action: action, Thing: thing}, Do: do}
}

// HasFiles reports whether the machine has any of a control plane's data, whoever has put it there.
func HasFiles() bool {
	return !system.IsEmpty(node.EtcdDir) || system.Exists(adminFile) || system.Exists(manifestOf(apiServer)) || system.Exists(manifestOf(etcd))
}

// Steps returns what meeting the goal takes, or refuses. It reads only this machine's files; with bare, not even those.
func (m *Machine) Steps(bare bool) ([]Step, error) {
	switch {
	case m.Record == nil && !bare && HasFiles():
		return nil, problem.New("this machine has a control plane that Bulkhead did not make, in %s or %s", configDir, node.EtcdDir).
			Hint("Bulkhead does not take one over; if it is of no use, remove it with `kubeadm reset`")
	case m.Record == nil:
		return []Step{m.firstStep()}, nil
	case m.Record.Left:
		return nil, problem.New("a reset of this control plane has not finished").Hint("run `bulkhead node reset` again")
	case m.Restore != "":
		return []Step{step("restore", "etcd and the control plane's files from "+m.Restore, m.restore)}, nil
	case m.Record.Restoring != "":
		return nil, problem.New("a restore of this control plane has not finished").Hint("run `bulkhead node restore %s` again", m.Record.Restoring)
	}
	if err := m.checkIdentity(); err != nil {
		return nil, err
	} else if !m.Record.Member {
		return []Step{m.firstStep()}, nil
	} else if err := cmp.Or(m.checkData(), m.checkVersions()); err != nil {
		return nil, err
	}

	var steps []Step
	if expiring := expiringCertificates(); expiring != nil {
		steps = append(steps, step("renew", "the certificates, since these are about to expire: "+strings.Join(expiring, ", "), m.renew))
	}
	if lost := lostParts(); lost != nil {
		steps = append(steps, step("repair", "the control plane's "+strings.Join(namesOf(lost), ", "), m.repair))
	}
	if m.Record.Restart && steps == nil {
		steps = append(steps, step("restart", "the control plane, for its new certificates", m.restart))
	}
	if m.needsUpgrade() {
		if m.Record.Upgrade == nil {
			steps = append(steps, step("save", "a snapshot of etcd, in "+SnapshotsDir, m.beginUpgrade))
		}
		upgrade := step("upgrade", "the control plane to "+m.version()+", with etcd "+m.etcdTag(), m.upgrade)
		upgrade.Upgrades = true
		steps = append(steps, upgrade)
	} else if m.Record.Configuring || !isSame(m.Record.Goal.Cluster, m.Goal.Cluster) || !isSame(m.Record.Goal.Proxy, m.Goal.Proxy) {
		configure := step("update", "the control plane's settings", m.configure)
		configure.Diff = goalDiff(m.Record.Goal, m.Goal)
		steps = append(steps, configure)
	}
	return steps, nil
}

func (m *Machine) version() string { return Settings(m.Goal.Cluster).Text(versionField) }
func (m *Machine) etcdTag() string { return Settings(m.Goal.Cluster).Text(etcdTagField) }

const startAnew = "put it back in the config; or run `bulkhead node reset`, and apply again"

// checkIdentity refuses a change to what the certificates, etcd and the other machines have been told.
func (m *Machine) checkIdentity() error {
	was, now := m.Record.Goal, m.Goal
	before, after := Settings(was.Cluster), Settings(now.Cluster)
	fixed := [][3]string{
		{"NodeName", was.NodeName, now.NodeName}, {"NodeIP", was.Address, now.Address},
		{"Kubelet.ApiServer", before.Text(EndpointField), after.Text(EndpointField)},
		{"Cluster.ServiceCIDR", before.Text(ServicesField), after.Text(ServicesField)}, {"Cluster.PodCIDR", before.Text(PodsField), after.Text(PodsField)},
	}
	if !m.Record.Member {
		fixed = append(fixed, [3]string{"Cluster.Version", before.Text(versionField), m.version()}, [3]string{"ControlPlane.EtcdTag", before.Text(etcdTagField), m.etcdTag()})
	}
	for _, field := range fixed {
		if field[1] != field[2] {
			return problem.New("%s would change from %q to %q, which this control plane cannot do", field[0], field[1], field[2]).Hint(startAnew)
		}
	}
	if given := m.Invitation.CA; len(given) > 0 && isWhole(CAFile) && !SameCA(given, []byte(system.Read(CAFile))) {
		return problem.New("Cluster.CaCertBase64 is not the CA of this control plane's cluster").Hint("remove it from the config; to join another cluster, run `bulkhead node reset` first")
	}
	return nil
}

// SameCA reports whether two lists of certificates, in PEM, have one in common.
func SameCA(a, b []byte) bool {
	some, _ := cert.ParseCertsPEM(a) // what cannot be read has none
	others, _ := cert.ParseCertsPEM(b)
	for _, one := range some {
		for _, other := range others {
			if bytes.Equal(one.Raw, other.Raw) {
				return true
			}
		}
	}
	return false
}

// checkData refuses to repair what kubeadm would replace with a new cluster's.
func (m *Machine) checkData() error {
	if !system.Exists(membersData) {
		return problem.New("etcd's data is gone from %s, and starting it would make an empty cluster", node.EtcdDir).
			Hint("mount its disk; or if other control planes are alive, reset this one and let it join again; or else run `bulkhead node restore SNAPSHOT`")
	}
	for _, name := range sharedKeys {
		if !isWhole(pkiDir + "/" + name) {
			return problem.New("%s/%s is gone, and kubeadm would make a new one, which nothing trusts", pkiDir, name).
				Hint("copy it from another control plane, or from a snapshot in %s", SnapshotsDir)
		}
	}
	return nil
}

// parse gives 0.0 for what is no version.
func parse(written string) *version.Version {
	if parsed, err := version.ParseGeneric(written); err == nil {
		return parsed
	}
	return version.MajorMinor(0, 0)
}

// installed returns the newest version that the manifests have, or with none, the record's.
func (m *Machine) installed() (newest string) {
	for _, pod := range kubernetesPods {
		if tag := tagOf(pod); parse(tag).GreaterThan(parse(newest)) {
			newest = tag
		}
	}
	return cmp.Or(newest, Settings(m.Record.Goal.Cluster).Text(versionField))
}

func (m *Machine) installedEtcd() string {
	return cmp.Or(tagOf(etcd), Settings(m.Record.Goal.Cluster).Text(etcdTagField))
}

// RestoreHint is the way back from an upgrade.
func (r *Record) RestoreHint() string {
	snapshot := SnapshotsDir + "/SNAPSHOT"
	if r.Upgrade != nil {
		snapshot = r.Upgrade.Snapshot
	}
	return "to go back, and lose what the cluster has stored since, run `bulkhead node restore " + snapshot + "`; docs/control-plane.md has the steps"
}

// firstEtcdForUpgrade is the oldest that forgets no removal of a member on its way to 3.6.
const firstEtcdForUpgrade = "3.5.26"

// checkVersions keeps to the rules of skew, as far as this machine alone shows them.
func (m *Machine) checkVersions() error {
	from, to, etcdFrom, etcdTo := parse(m.installed()), parse(m.version()), parse(m.installedEtcd()), parse(m.etcdTag())
	ours := parse(Settings(m.Record.Goal.Cluster).Text(versionField))
	switch {
	case from.GreaterThan(to) && from.GreaterThan(ours):
		return problem.New("the control plane has been upgraded to %s without Bulkhead, and the config has %s", from, to).Hint("set Cluster.Version to %s, and apply that", from)
	case to.Minor() < from.Minor():
		return problem.New("the control plane is at %s, and %s may not be able to read what that has stored", from, to).Hint("%s", m.Record.RestoreHint())
	case to.Minor() > from.Minor()+1:
		return problem.New("the control plane is at %s, and %s skips a minor version", from, to).Hint("upgrade to 1.%d first", from.Minor()+1)
	case !m.needsUpgrade():
		return nil
	case etcdTo.Minor() < etcdFrom.Minor():
		return problem.New("etcd is at %s, and %s cannot read its data", etcdFrom, etcdTo).Hint("set ControlPlane.EtcdTag to %s; or %s", m.installedEtcd(), m.Record.RestoreHint())
	case etcdTo.Minor() > etcdFrom.Minor()+1:
		return problem.New("etcd is at %s, and %s skips a minor version", etcdFrom, etcdTo).Hint("set ControlPlane.EtcdTag to a 3.%d first", etcdFrom.Minor()+1)
	case etcdTo.Minor() > etcdFrom.Minor() && etcdFrom.LessThan(parse(firstEtcdForUpgrade)):
		return problem.New("etcd is at %s, whose upgrade to 3.6 can bring removed members back", etcdFrom).Hint("set ControlPlane.EtcdTag to %s-0 first, with the old Cluster.Version", firstEtcdForUpgrade)
	}
	return nil
}
