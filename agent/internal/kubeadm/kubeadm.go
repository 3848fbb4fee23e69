// Package kubeadm looks after this machine's control plane, by running kubeadm. It is the one
// place that knows kubeadm's files, phases and configs.
//
// Nothing here deletes etcd's data or makes a new CA for a cluster that exists, and no step is
// undone: each can be run again.
package kubeadm

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// The files that kubeadm owns.
const (
	configDir    = "/etc/kubernetes"
	pkiDir       = configDir + "/pki"
	manifestsDir = configDir + "/manifests"
	backupsDir   = configDir + "/tmp"
	kubeletDir   = "/var/lib/kubelet"

	// CAFile has the cluster's CA.
	CAFile      = pkiDir + "/ca.crt"
	adminFile   = configDir + "/admin.conf"
	kubeletFile = configDir + "/kubelet.conf"
	membersData = node.EtcdDir + "/member"
)

// IsJoined reports whether the machine has a kubelet's credentials for some cluster, whoever has put them there.
func IsJoined() bool {
	credentials, _ := filepath.Glob(kubeletDir + "/pki*/kubelet-client-current.pem") // the pattern is well formed
	return credentials != nil || system.Exists(kubeletFile)
}

// Port is the API server's.
const Port = "6443"

// Record is what the journal keeps of a control plane. It exists from before kubeadm first writes a file.
type Record struct {
	// Goal is the last that kubeadm was run for.
	Goal *node.ControlPlane `json:"goal"`
	// Settings is the cluster's ClusterConfiguration when it was last read, for when the API server is down.
	Settings Settings `json:"settings,omitempty"`

	Joins  bool `json:"joins,omitempty"`  // another machine has started the cluster
	Member bool `json:"member,omitempty"` // init or join has finished
	Left   bool `json:"left,omitempty"`   // a reset has got as far as deleting

	// These are set while such a change is under way.
	Upgrade     *Upgrade `json:"upgrade,omitempty"`
	Restoring   string   `json:"restoring,omitempty"` // the snapshot
	Configuring bool     `json:"configuring,omitempty"`
	Restart     bool     `json:"restart,omitempty"` // the Pods have yet to read new certificates
}

// Upgrade is one that has begun.
type Upgrade struct {
	Snapshot string `json:"snapshot"`
	First    bool   `json:"first,omitempty"` // this machine upgrades what the cluster shares
}

// Invitation is what a control plane joins with. It is never stored.
type Invitation struct {
	Joins                 bool
	CA                    []byte
	Token, CertificateKey string
}

// Machine is this one, as a control plane.
type Machine struct {
	Goal   *node.ControlPlane
	Record *Record // nil if kubeadm has not run
	// Save writes the journal, with this record.
	Save func(*Record) error

	Invitation Invitation
	// NodeCIDR is that of the built-in network, if it is on.
	NodeCIDR string
	// Restore names a snapshot to go back to.
	Restore string
	Timeout time.Duration
}

func (m *Machine) save() error { return m.Save(m.Record) }

// LocalServer returns the URL of a control plane's own API server.
func LocalServer(address string) string { return "https://" + net.JoinHostPort(address, Port) }

type table = map[string]any

const (
	apiVersion = "kubeadm.k8s.io/v1beta4"
	// configFile is in memory, since it can hold a token and a key.
	configFile = "/run/bulkhead-kubeadm.yaml"
)

func document(apiVersion, kind string, fields table) table {
	whole := table{}
	for key, value := range fields {
		whole[key] = value
	}
	whole["apiVersion"], whole["kind"] = apiVersion, kind
	return whole
}

// run runs kubeadm with a config, and without our environment, whose proxies it would copy into its Pods.
func (m *Machine) run(ctx context.Context, command string, documents ...table) error {
	var config []byte
	for _, d := range documents {
		encoded, err := json.Marshal(d)
		if err != nil {
			return err
		}
		config = append(append(append(config, "---\n"...), encoded...), '\n')
	}
	if err := os.WriteFile(configFile, config, 0o600); err != nil {
		return err
	}
	defer os.Remove(configFile)
	_, err := system.Host.RunBare(ctx, append(strings.Fields(node.KubeadmProgram+" "+command), "--config="+configFile)...)
	if err == nil || m.Invitation.CertificateKey == "" {
		return err
	}
	return problem.Mask(err, strings.NewReplacer(m.Invitation.CertificateKey, "***").Replace)
}

func (m *Machine) registration() table {
	// The kubelet's own config has the taints.
	return table{"name": m.Goal.NodeName, "criSocket": "unix:///run/containerd/containerd.sock", "imagePullPolicy": "Never", "taints": []string{}, "ignorePreflightErrors": m.Goal.IgnoreChecks}
}

func (m *Machine) endpoint() table { return table{"advertiseAddress": m.Goal.Address} }

// runInit runs init, one of its phases, or another command that reads its config.
func (m *Machine) runInit(ctx context.Context, command string, settings Settings) error {
	own := table{"nodeRegistration": m.registration(), "localAPIEndpoint": m.endpoint(), "bootstrapTokens": []table{{"ttl": "1s"}}} // it insists on making one
	if m.Invitation.CertificateKey != "" {
		own["certificateKey"] = m.Invitation.CertificateKey
	}
	return m.run(ctx, command, document(apiVersion, "InitConfiguration", own), document(apiVersion, "ClusterConfiguration", settings),
		document("kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration", m.Goal.Proxy))
}

// phases runs some of init's.
func (m *Machine) phases(ctx context.Context, settings Settings, names ...string) error {
	for _, name := range names {
		if err := m.runInit(ctx, "init phase "+name, settings); err != nil {
			return err
		}
	}
	return nil
}

func kubelet(ctx context.Context, verb string) error {
	_, err := system.Host.Run(ctx, "systemctl", verb, "kubelet.service")
	return err
}

// isWhole tells a file that was written from one that is missing, or was cut off before its first byte.
func isWhole(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Size() > 0
}

func removeAll(names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(name))
	}
	return err
}
