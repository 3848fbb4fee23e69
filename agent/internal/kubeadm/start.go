package kubeadm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// joins never lets a machine that has begun to join start a cluster.
func (m *Machine) joins() bool {
	if m.Record != nil {
		return m.Record.Joins
	}
	return m.Invitation.Joins
}

func (m *Machine) firstStep() Step {
	first := step("init", "a new cluster of "+m.version()+", with kubeadm", m.start)
	if m.joins() {
		first = step("join", "the control plane at "+Settings(m.Goal.Cluster).Text(EndpointField)+", with kubeadm", m.start)
	}
	first.Diff = goalDiff(nil, m.Goal)
	return first
}

// CheckInvitation refuses a join that lacks what it takes.
func (m *Machine) CheckInvitation() error {
	if i := m.Invitation; m.joins() && (m.Record == nil || !m.Record.Member) && (len(i.CA) == 0 || i.Token == "" || i.CertificateKey == "") {
		return problem.New("to join the control plane, the config needs Cluster.CaCertBase64, Kubelet.Auth.BootstrapToken and ControlPlane.CertificateKey").
			Hint("`bulkhead node rollout` makes them; docs/control-plane.md shows how to by hand")
	}
	return nil
}

// start runs init or join, from wherever an earlier run has stopped.
func (m *Machine) start(ctx context.Context) error {
	run := m.init
	if m.joins() {
		run = m.join
	}
	if m.Record == nil { // kubeadm's checks would fail on its own files later
		if err := run(ctx, "phase preflight"); err != nil {
			return err
		}
		m.Record = &Record{Joins: m.joins()}
	}
	m.Record.Goal = m.Goal
	if err := m.save(); err != nil {
		return err
	}
	skipped := "preflight"
	// That phase refuses a Node that is Ready. Until the kubelet has its certificate, it must run again, with this run's token.
	if m.joins() && isWhole(kubeletCertificate) {
		skipped += ",kubelet-start"
		if err := kubelet(ctx, "start"); err != nil {
			return err
		}
	}
	if err := removeCutOff(); err != nil {
		return err
	} else if err := run(ctx, "--skip-phases="+skipped); err != nil {
		return errors.Join(err, m.checkRunning(ctx)) // kubeadm says only that it has waited in vain
	}

	// A joiner has the cluster's settings so far, and may have more of its own.
	if m.joins() {
		shared := *m.Goal
		shared.Cluster, shared.Proxy = Settings{}, nil
		for _, path := range sharedSettings {
			shared.Cluster = Settings(shared.Cluster).with(path, Settings(m.Goal.Cluster).Text(path))
		}
		if err := m.awaitSettings(ctx); err != nil {
			return err
		}
		m.Record.Goal, m.Record.Member = &shared, true
		return m.configure(ctx)
	}
	if err := m.upload(ctx); err != nil {
		return err
	}
	m.Record.Member = true
	return m.finish(ctx)
}

// sharedSettings must be the cluster's on a machine that joins, since kubeadm takes them from there.
var sharedSettings = []string{versionField, EndpointField, "imageRepository", etcdTagField, "etcd.local.dataDir", "dns.imageTag", ServicesField, PodsField}

// JoinConflicts describes how a goal differs from the cluster that it is to join.
func JoinConflicts(goal, cluster Settings) (conflicts []string) {
	for _, path := range goal.differences(cluster, sharedSettings...) {
		conflicts = append(conflicts, path+` is "`+goal.Text(path)+`" here and "`+cluster.Text(path)+`" there`)
	}
	return conflicts
}

// finish records that the goal is met.
func (m *Machine) finish(ctx context.Context) error {
	if err := m.awaitSettings(ctx); err != nil {
		return err
	}
	m.Record.Goal, m.Record.Upgrade, m.Record.Configuring = m.Goal, nil, false
	return m.save()
}

func (m *Machine) init(ctx context.Context, words string) error {
	if !strings.HasPrefix(words, "phase") {
		m.forgetDNS(ctx)
		words += ",show-join-command --skip-token-print"
	}
	return m.runInit(ctx, "init "+words, m.Goal.Cluster)
}

func (m *Machine) join(ctx context.Context, words string) error {
	const discoveryFile = "/run/bulkhead-discovery.conf"
	cluster := &api.Cluster{Server: "https://" + Settings(m.Goal.Cluster).Text(EndpointField), CertificateAuthorityData: m.Invitation.CA}
	if err := clientcmd.WriteToFile(api.Config{Clusters: map[string]*api.Cluster{"": cluster}}, discoveryFile); err != nil {
		return err
	}
	defer os.Remove(discoveryFile)
	return m.run(ctx, "join "+words, document(apiVersion, "JoinConfiguration", table{
		"nodeRegistration": m.registration(),
		"discovery":        table{"file": table{"kubeConfigPath": discoveryFile}, "tlsBootstrapToken": m.Invitation.Token},
		"controlPlane":     table{"localAPIEndpoint": m.endpoint(), "certificateKey": m.Invitation.CertificateKey},
	}))
}

// removeCutOff removes what a kubeadm that was killed has half written: an empty file, or a key without its certificate.
func removeCutOff() error {
	var cutOff []string
	for _, pattern := range []string{configDir + "/*.conf", pkiDir + "/*.*", pkiDir + "/etcd/*.*"} {
		names, _ := filepath.Glob(pattern) // it is well formed
		for _, name := range names {
			pair, isKey := strings.CutSuffix(name, ".key")
			if !isWhole(name) || isKey && !isWhole(pair+".crt") && !isWhole(pair+".pub") && !system.Exists(membersData) {
				cutOff = append(cutOff, name)
			}
		}
	}
	return removeAll(cutOff...)
}

// ShareKeys puts the CA's keys in the cluster for two hours, encrypted with a certificate key.
func (m *Machine) ShareKeys(ctx context.Context, key string) error {
	if err := m.readSettings(ctx); err != nil {
		return err
	} else if m.Record.Settings.Text(EndpointField) == "" {
		return ErrNoEndpoint
	}
	m.Invitation.CertificateKey = key
	return m.runInit(ctx, "init phase upload-certs --upload-certs --skip-certificate-key-print", m.Record.Settings)
}

// ErrNoEndpoint refuses a second control plane.
var ErrNoEndpoint = problem.New("a second control plane needs a stable endpoint, and the cluster was started without one").
	Hint("set Kubelet.ApiServer to a DNS name or a load balancer, before the first control plane is installed")
