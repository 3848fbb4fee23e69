package kubeadm

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// CheckAlone refuses a restore while another member runs, which would make two clusters of one.
func (m *Machine) CheckAlone(ctx context.Context, about About) error {
	for _, peer := range slices.Concat(about.Peers, m.knownPeers(ctx)) {
		if connection, err := (&net.Dialer{Timeout: 3 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(peer, peerPort)); err == nil {
			_ = connection.Close() // nothing was written
			return problem.New("etcd still runs on %s, and a restore starts a cluster of one member", peer).Hint("reset the other control planes first, and let them join again afterwards")
		}
	}
	return nil
}

// restore replaces etcd's data and kubeadm's files. The data that was there is kept beside the new.
func (m *Machine) restore(ctx context.Context) error {
	about, err := ReadSnapshot(m.Restore)
	if err != nil {
		return err
	}
	const unpacked = node.EtcdDir + "/restored"
	if err := m.unpack(ctx, unpacked); err != nil {
		return err
	}

	// From here until its manifest is back, no reboot can start etcd.
	m.Record.Restoring, m.Record.Upgrade, m.Record.Goal, m.Record.Settings = m.Restore, nil, about.Goal, about.Settings
	if err := errors.Join(m.save(), kubelet(ctx, "stop")); err != nil {
		return err
	} else if err := errors.Join(os.RemoveAll(manifestOf(etcd)), m.end(ctx, staticPods...)); err != nil {
		return err
	}
	if err := os.Rename(membersData, node.EtcdDir+"/replaced-"+time.Now().UTC().Format("20060102T150405Z")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := errors.Join(os.Rename(unpacked+"/member", membersData), os.Remove(unpacked)); err != nil {
		return err
	}
	for _, dir := range []string{configDir, kubeletDir} {
		if _, err := system.Host.Run(ctx, "cp", "--archive", "--no-target-directory", path.Join(m.Restore, filesDir, dir), dir); err != nil {
			return err
		}
	}

	// The kubelet's certificate may be another cluster's, and the snapshot's may have expired.
	if err := os.RemoveAll(kubeletCertificate); err != nil {
		return err
	}
	m.Record.Member, m.Record.Configuring = true, false
	if expiringCertificates() != nil {
		err = m.renew(ctx)
	}
	if err == nil {
		err = m.repair(ctx)
	}
	if err != nil {
		return err
	} else if err := m.awaitHealth(ctx); err != nil {
		return err
	} else if m.Record.Restoring = ""; !isSame(about.Goal.Cluster, m.Goal.Cluster) || !isSame(about.Goal.Proxy, m.Goal.Proxy) {
		return m.configure(ctx)
	}
	return m.finish(ctx)
}

// unpack runs the snapshot's own etcd image. Revisions jump ahead, so that no client takes old data for new.
func (m *Machine) unpack(ctx context.Context, into string) error {
	const id = "bulkhead-restore"
	_, _ = system.Host.Ctr(ctx, nil, "tasks", "delete", "--force", id) // both are there only after a kill
	_, _ = system.Host.Ctr(ctx, nil, "containers", "delete", id)
	if err := os.RemoveAll(into); err != nil {
		return err
	}
	program := "etcdutl"
	if parse(m.etcdTag()).Minor() < 6 { // whose images lack that
		program = "etcdctl"
	}
	peer := "https://" + net.JoinHostPort(m.Goal.Address, peerPort)
	_, err := system.Host.CtrRun(ctx, "--rm",
		"--mount=type=bind,options=rbind:ro,dst=/snapshot,src="+m.Restore, "--mount=type=bind,options=rbind:rw,dst="+node.EtcdDir+",src="+node.EtcdDir,
		Settings(m.Goal.Cluster).Text("imageRepository")+"/etcd:"+m.etcdTag(), id,
		program, "snapshot", "restore", "/snapshot/"+databaseFile, "--data-dir="+into, "--name="+m.Goal.NodeName,
		"--initial-cluster="+m.Goal.NodeName+"="+peer, "--initial-advertise-peer-urls="+peer, "--bump-revision=1000000000", "--mark-compacted")
	return err
}
