// Package node holds what the steps of a node pipeline and the agent say to each
// other: the config, the facts of a machine, and goals. docs/goals.md is the
// contract for other languages.
package node

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// APIVersion is that of the config's item, and of goals.
const APIVersion = "node.bulkhead.dev/v1"

// ConfigKind is the kind of the item that starts the list. Its spec is a [Config]
// with the defaults filled in, and with no credential.
const ConfigKind = "AgentConfig"

// MachineNameLabel is the label of a Node that holds its config's MachineName.
const MachineNameLabel = "bulkhead.dev/machine-name"

// The runtimes.
const (
	RuntimeMachine = "machine" // a systemd-nspawn machine, with two slots
	RuntimeHost    = "host"
)

// BuiltInNetwork is the CNI.AddOn that Bulkhead provides itself.
const BuiltInNetwork = "builtin"

// Config describes a node. docs/node-config.md has each field, and its default.
type Config struct {
	MachineName string
	NodeName    string `json:",omitempty"`
	NodeIP      string `json:",omitempty"`
	Runtime     string `json:",omitempty"`

	Cluster ClusterConfig
	Kubelet KubeletConfig
	CRI     CRIConfig
	CNI     CNIConfig

	// ControlPlane, if set, makes the machine one.
	ControlPlane *ControlPlaneConfig `json:",omitempty"`

	// OCIImage is the machine's root file system. If it is empty, debootstrap makes one.
	OCIImage string `json:",omitempty"`

	// Images are loaded into the runtime, and pinned.
	Images  []string `json:",omitempty"`
	Sources Sources  `json:",omitzero"`
}

// ClusterConfig is the cluster that the node joins.
type ClusterConfig struct {
	CaCertBase64 string
	ClusterDNS   string
	Version      string
	ServiceCIDR  string `json:",omitempty"`
	PodCIDR      string `json:",omitempty"`
}

// ControlPlaneConfig is what kubeadm is told. With Cluster.CaCertBase64 the machine joins
// that cluster, and without it starts one.
type ControlPlaneConfig struct {
	// CertificateKey opens the CA's keys to a machine that joins. No plugin sees it.
	CertificateKey string `json:",omitempty"`

	ImageRepository string `json:",omitempty"`
	EtcdTag         string `json:",omitempty"`
	DNSTag          string `json:",omitempty"`

	// Config is merged over the ClusterConfiguration, and KubeProxy over the KubeProxyConfiguration.
	Config    map[string]any `json:",omitempty"`
	KubeProxy map[string]any `json:",omitempty"`
}

// KubeletConfig is how the kubelet joins it.
type KubeletConfig struct {
	ApiServer          string
	Auth               Auth
	Labels             map[string]string
	RegisterWithTaints []string

	// Config is merged over the KubeletConfiguration.
	Config map[string]any `json:",omitempty"`
}

// Auth has exactly one way to authenticate. A plugin sees which, and no more of
// it than the command.
type Auth struct {
	BootstrapToken string          `json:",omitempty"`
	ExecCredential *ExecCredential `json:",omitempty"`
}

// ExecCredential is a credential plugin, as client-go's ExecConfig has it.
type ExecCredential struct {
	Command            string    `json:"command"`
	Args               []string  `json:"args,omitempty"`
	Env                []ExecEnv `json:"env,omitempty"`
	APIVersion         string    `json:"apiVersion,omitempty"`
	InstallHint        string    `json:"installHint,omitempty"`
	ProvideClusterInfo bool      `json:"provideClusterInfo,omitempty"`
	InteractiveMode    string    `json:"interactiveMode,omitempty"`
}

// ExecEnv is one variable of an [ExecCredential].
type ExecEnv struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// CRIConfig is the container runtime.
type CRIConfig struct {
	Containerd   ContainerdConfig
	Runc         RuncConfig
	SandboxImage string `json:",omitempty"`

	// Mirrors are the URLs to try for a registry, by its name.
	Mirrors map[string][]string `json:",omitempty"`
	// MirrorCaCertBase64 has the certificates of their private CAs.
	MirrorCaCertBase64 string `json:",omitempty"`
}

// ContainerdConfig chooses containerd.
type ContainerdConfig struct {
	Version string `json:",omitempty"`

	// Config is merged over config.toml, which is in format 2.
	Config map[string]any `json:",omitempty"`
}

// RuncConfig chooses runc.
type RuncConfig struct {
	Version string `json:",omitempty"`
}

// CNIConfig is the pods' network.
type CNIConfig struct {
	PluginVersion string `json:",omitempty"`

	// AddOn names what provides the network: [BuiltInNetwork], or an add-on that the cluster runs.
	AddOn string `json:",omitempty"`
	// NodeCIDR holds the addresses of all machines of the built-in network.
	NodeCIDR string `json:",omitempty"`

	// Network is a conflist, in place of an add-on's.
	Network json.RawMessage `json:",omitempty"`
}

// Sources say where things come from, in place of the usual sites. Each of the
// first five is a local file, or the URL of a mirror with that site's layout.
type Sources struct {
	Kubelet    string `json:",omitempty"`
	Kubeadm    string `json:",omitempty"`
	Containerd string `json:",omitempty"`
	Runc       string `json:",omitempty"`
	CNI        string `json:",omitempty"`

	// Images are local archives, by the references that they stand for.
	Images map[string]string `json:",omitempty"`

	// Packages is a folder of .deb files.
	Packages string `json:",omitempty"`

	DebianSuite  string `json:",omitempty"`
	DebianMirror string `json:",omitempty"`
}

// CertificateDir is where the kubelet keeps what it was issued. It is named after
// the cluster's CA and the Node, so an upgrade keeps the certificate, another
// cluster never gets it, and a rollback finds the old one. A control plane's is where kubeadm looks.
func (c *Config) CertificateDir() string {
	if c.ControlPlane != nil {
		return "/var/lib/kubelet/pki"
	}
	return fmt.Sprintf("/var/lib/kubelet/pki-%.6x", sha256.Sum256([]byte(c.Cluster.CaCertBase64+" "+c.NodeName)))
}

// HasOwnNetwork reports whether the agent writes the Pods' network. If not, an add-on does.
func (c *Config) HasOwnNetwork() bool { return c.CNI.Network != nil || c.CNI.AddOn == BuiltInNetwork }

// Facts are what a step may learn of the machine.
type Facts struct {
	Hostname     string `json:"hostname"`
	Architecture string `json:"architecture"` // as Go and Kubernetes name it: amd64
	Kernel       string `json:"kernel"`
	OS           string `json:"os"` // ID and VERSION_ID: "debian 12"

	// Glibc is the version of the host's, or "" if that is not known.
	Glibc string `json:"glibc,omitempty"`

	// Programs lists those that the host has, of dpkg, apt-get and what the built-in steps need.
	Programs []string `json:"programs,omitempty"`

	// CgroupV1 lists where the controllers are mounted. It is empty with cgroup v2.
	CgroupV1 []string `json:"cgroupV1,omitempty"`

	// Resolved says that systemd-resolved runs, whose stub pods cannot reach.
	Resolved bool `json:"resolved,omitempty"`

	// NoNameserver says that the host has none that a Pod could reach.
	NoNameserver bool `json:"noNameserver,omitempty"`

	// Addresses are the machine's, with their prefix lengths: "10.0.0.7/24". The default route's come first.
	Addresses      []string `json:"addresses,omitempty"`
	NoDefaultRoute bool     `json:"noDefaultRoute,omitempty"`

	// ModulesDir says that /lib/modules exists.
	ModulesDir bool `json:"modulesDir,omitempty"`

	// PCI lists devices as vendor:device, in hex: "10de:20b0".
	PCI []string `json:"pci,omitempty"`
}

// Change is one thing that a run of the agent does, or would do.
type Change struct {
	Action string `json:"action"`
	Thing  string `json:"thing"`
	Step   string `json:"step,omitempty"` // that asked for it; empty for what is put back
	Diff   string `json:"diff,omitempty"`
	Root   bool   `json:"root,omitempty"` // it lets that step run code as root

	// RestartsPods says that the Node is to be drained first.
	RestartsPods bool `json:"restartsPods,omitempty"`
}

// Result is what a run of the agent did.
type Result struct {
	MachineName string   `json:"machineName,omitempty"`
	Generation  int      `json:"generation,omitempty"`
	Changes     []Change `json:"changes"`

	// Health says how the node is, after a run that changed it.
	Health string `json:"health,omitempty"`

	// Remains is what a reset could not, or would not, take away.
	Remains []string `json:"remains,omitempty"`
}
