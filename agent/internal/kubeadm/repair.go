package kubeadm

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// sharedKeys are the same on all control planes, and cannot be made again.
var sharedKeys = []string{"ca.crt", "ca.key", "sa.key", "sa.pub", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key"}

// part is some files that one phase of init makes.
type part struct {
	phase string
	files []string
}

func pair(name string) part {
	return part{"certs " + strings.ReplaceAll(name, "/", "-"), []string{pkiDir + "/" + name + ".crt", pkiDir + "/" + name + ".key"}}
}

func kubeconfig(name string) part {
	return part{"kubeconfig " + name, []string{configDir + "/" + name + ".conf"}}
}

const kubeletCertificate = kubeletDir + "/pki/kubelet-client-current.pem"

var (
	// credentials are the parts that `kubeadm certs renew` covers. So is super-admin.conf, which is best kept elsewhere.
	credentials = []part{
		pair("apiserver"), pair("apiserver-kubelet-client"), pair("apiserver-etcd-client"), pair("front-proxy-client"),
		pair("etcd/server"), pair("etcd/peer"), pair("etcd/healthcheck-client"), kubeconfig("admin"), kubeconfig("controller-manager"), kubeconfig("scheduler"),
	}
	kubeletCredential = part{"kubeconfig kubelet", []string{kubeletFile, kubeletCertificate}}
	otherParts        = []part{
		{"etcd local", []string{manifestOf(etcd)}},
		{"control-plane apiserver", []string{manifestOf(apiServer)}},
		{"control-plane controller-manager", []string{manifestOf("kube-controller-manager")}},
		{"control-plane scheduler", []string{manifestOf("kube-scheduler")}},
		{"kubelet-start", []string{kubeletDir + "/config.yaml"}},
	}
)

// lostParts returns those that lack a file. What a file holds is an administrator's business.
func lostParts() (lost []part) {
	for _, p := range slices.Concat(credentials, otherParts) {
		if slices.ContainsFunc(p.files, func(name string) bool { return !isWhole(name) }) {
			lost = append(lost, p)
		}
	}
	// The kubelet renews its own, unless it is off until that has expired. Only one in a file of its own is ever renewed.
	if own := certificateIn(kubeletFile); own == nil || time.Now().After(own.NotAfter) || !strings.Contains(system.Read(kubeletFile), kubeletCertificate) {
		lost = append(lost, kubeletCredential)
	}
	return lost
}

func namesOf(parts []part) (names []string) {
	for _, p := range parts {
		names = append(names, strings.TrimPrefix(p.files[0], configDir+"/"))
	}
	return names
}

// ownSettings returns the cluster's, with the versions that this machine has.
func (m *Machine) ownSettings(ctx context.Context) Settings {
	_ = m.readSettings(ctx) // the last that were read will do
	return m.Record.Settings.with(versionField, m.installed()).with(etcdTagField, m.installedEtcd())
}

func (m *Machine) repair(ctx context.Context) error {
	if upgrade := m.Record.Upgrade; upgrade != nil { // kubeadm moves a manifest out before it moves the new one in
		for _, pod := range staticPods {
			if name := manifestOf(pod); !isWhole(name) {
				if err := copyFile(path.Join(upgrade.Snapshot, filesDir, name), name); err != nil {
					return err
				}
			}
		}
	}
	settings := m.ownSettings(ctx)
	for _, p := range lostParts() {
		if slices.ContainsFunc(credentials, func(c part) bool { return c.phase == p.phase }) {
			m.Record.Restart = true
		}
		if err := m.save(); err != nil {
			return err
		} else if err := removeAll(p.files...); err != nil {
			return err
		} else if err := m.phases(ctx, settings, p.phase); err != nil {
			return err
		}
		if p.phase == kubeletCredential.phase {
			return m.renewKubelet(ctx, settings) // it is the last
		}
	}
	return m.restart(ctx)
}

// renewKubelet has the kubelet take over the credential that kubeadm has just made.
func (m *Machine) renewKubelet(ctx context.Context, settings Settings) error {
	if err := kubelet(ctx, "restart"); err != nil {
		return err
	} else if err := system.Await(ctx, m.Timeout, func() error { _, err := os.Stat(kubeletCertificate); return err }); err != nil {
		return err
	} else if err := m.phases(ctx, settings, "kubelet-finalize all"); err != nil {
		return err
	}
	return m.restart(ctx)
}

// restart has the Pods read their certificates, if those are new. etcd reads its own for each
// connection, so it is left running, and the quorum with it.
func (m *Machine) restart(ctx context.Context) error {
	if !m.Record.Restart {
		return nil
	} else if err := m.end(ctx, kubernetesPods...); err != nil {
		return err
	}
	m.Record.Restart = false
	return m.save()
}
