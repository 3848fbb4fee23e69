package kubeadm

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// controlPlanes returns the addresses of their Nodes, if the endpoint answers.
func controlPlanes(ctx context.Context) (addresses []string) {
	client, err := clientOf("")
	if err != nil {
		return nil
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: RoleLabel})
	if err != nil {
		return nil
	}
	for _, n := range nodes.Items {
		for _, address := range n.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				addresses = append(addresses, address.Address)
			}
		}
	}
	return addresses
}

const destroyHint = "if the cluster is to be lost, pass --destroy-cluster"

// LeaveSteps returns what must come before a reset deletes anything, or refuses. With destroy, the machine may
// take the cluster with it.
//
// It does not use `kubeadm reset`, which deletes etcd's data even where it has failed to leave.
func (m *Machine) LeaveSteps(ctx context.Context, destroy bool) (steps []Step, _ error) {
	// etcd adds a member only after kubeadm has written its certificates.
	if m.Record.Left || !system.Exists(membersData) && (!m.Record.Member && (!m.Record.Joins || !isWhole(pkiDir+"/etcd/healthcheck-client.crt"))) {
		return nil, nil
	}
	peers := m.knownPeers(ctx)
	all, err := members(ctx, append(peers, m.Goal.Address))
	at := slices.IndexFunc(all, func(e member) bool { return e.address() == m.Goal.Address || e.Name == m.Goal.NodeName })
	save := step("save", "a last snapshot of etcd, in "+SnapshotsDir, func(ctx context.Context) error { _, err := m.Snapshot(ctx); return err })
	switch {
	case err != nil && !destroy:
		return nil, problem.New("this machine's data may be the cluster's last, since %w", err).Hint("start the control planes, and try again; or %s", destroyHint)
	case err == nil && at < 0 && !destroy && isHealthyAt(ctx, m.Goal.Address):
		return nil, problem.New("etcd runs on this machine, and is not among the members %s, so its data may be another cluster's", all).Hint(destroyHint)
	case err != nil, at < 0:
		return nil, nil
	}

	own, others := all[at], slices.Delete(slices.Clone(all), at, at+1)
	voters := slices.DeleteFunc(slices.Clone(others), func(e member) bool { return e.IsLearner })
	if len(voters) == 0 && !destroy {
		return nil, problem.New("this is the last control plane, so a reset deletes the cluster and all that it stores").Hint(destroyHint)
	} else if len(voters) == 0 {
		return []Step{save}, nil
	}
	healthy := slices.DeleteFunc(slices.Clone(voters), func(e member) bool { return !e.isHealthy(ctx) })
	if endpoint := Settings(m.Goal.Cluster).Text(EndpointField); leadsHere(ctx, endpoint) {
		return nil, problem.New("the cluster's endpoint %s leads to this machine, so the others would lose the cluster with it", endpoint).
			Hint("point it at another control plane first; to take the whole cluster apart, reset this machine last")
	} else if !own.IsLearner && 2*len(healthy) <= len(voters) {
		return nil, problem.New("without this machine etcd would have no quorum: %d of its %d other members are healthy", len(healthy), len(voters)).Hint("mend or reset the others first")
	}
	if !own.IsLearner && own.isHealthy(ctx) {
		steps = append(steps, save)
	}
	return append(steps, step("leave", fmt.Sprint("etcd, which keeps ", others), func(ctx context.Context) error { return m.leave(ctx, own, healthy) })), nil
}

// leadsHere reports whether an endpoint has only addresses of this machine's. One on another port of
// loopback is a balancer that each machine has.
func leadsHere(ctx context.Context, endpoint string) bool {
	host, port, _ := net.SplitHostPort(endpoint) // the config has checked it
	addresses, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addresses, func(ip net.IP) bool {
		if ip.IsLoopback() {
			return port != Port
		}
		return !system.HasAddress(ip)
	})
}

// leave returns once the other members have confirmed it.
func (m *Machine) leave(ctx context.Context, own member, others []member) error {
	var addresses []string
	for _, e := range others {
		addresses = append(addresses, e.address())
	}
	return system.Await(ctx, m.Timeout, func() error {
		all, err := members(ctx, addresses)
		if err != nil || !slices.ContainsFunc(all, func(e member) bool { return e.ID == own.ID }) {
			return err
		} else if err := askEtcd(ctx, addresses[0], "/v3/cluster/member/remove", fmt.Sprintf(`{"ID": %q}`, own.ID), ignore); err != nil {
			return err
		}
		return fmt.Errorf("etcd still lists %s", own)
	})
}

// HasNodeElsewhere reports whether the cluster still answers without this machine, and has its Node, which would hold up every upgrade.
func (m *Machine) HasNodeElsewhere(ctx context.Context) bool {
	client, err := clientOf("")
	if endpoint := Settings(m.Goal.Cluster).Text(EndpointField); err != nil || endpoint == "" || leadsHere(ctx, endpoint) {
		return false
	}
	live, err := client.CoreV1().Nodes().Get(ctx, m.Goal.NodeName, metav1.GetOptions{})
	return err == nil && slices.Contains(live.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: m.Goal.Address})
}

// DeleteNode deletes that Node.
func (m *Machine) DeleteNode(ctx context.Context) error {
	client, err := clientOf("")
	if err != nil {
		return err
	}
	return client.CoreV1().Nodes().Delete(ctx, m.Goal.NodeName, metav1.DeleteOptions{})
}

// RemoveFiles removes what kubeadm has written outside the data folders. The Pods must have been stopped.
func RemoveFiles() error {
	names, _ := filepath.Glob(configDir + "/tmp/kubeadm-*") // the pattern is well formed
	for _, name := range strings.Fields("admin super-admin kubelet bootstrap-kubelet controller-manager scheduler") {
		names = append(names, configDir+"/"+name+".conf")
	}
	for _, name := range sharedKeys {
		names = append(names, pkiDir+"/"+name)
	}
	for _, p := range slices.Concat(credentials, otherParts) {
		names = append(names, p.files...)
	}
	if err := removeAll(names...); err != nil {
		return err
	}
	for _, dir := range []string{pkiDir + "/etcd", pkiDir, backupsDir} {
		_ = os.Remove(dir) // it stays if it has an administrator's files
	}
	return system.Empty(node.EtcdDir)
}
