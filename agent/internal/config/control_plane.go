package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// settingsOfOurs are the fields of kubeadm's ClusterConfiguration that the config may not set, and why.
var settingsOfOurs = [][2]string{
	{"kubernetesVersion", "Cluster.Version sets it"},
	{"controlPlaneEndpoint", "Kubelet.ApiServer sets it"},
	{"imageRepository", "ControlPlane.ImageRepository sets it"},
	{"etcd.local.imageRepository", "ControlPlane.ImageRepository sets it"},
	{"dns.imageRepository", "ControlPlane.ImageRepository sets it"},
	{"etcd.local.imageTag", "ControlPlane.EtcdTag sets it"},
	{"dns.imageTag", "ControlPlane.DNSTag sets it"},
	{"networking.serviceSubnet", "Cluster.ServiceCIDR sets it"},
	{"networking.podSubnet", "Cluster.PodCIDR sets it"},
	{"etcd.external", "an etcd on other machines is not supported"},
	{"etcd.local.dataDir", "it must stay " + node.EtcdDir + "; mount a disk there"},
	{"certificatesDir", "it must stay /etc/kubernetes/pki"},
}

func lookUp(settings map[string]any, path string) (value any, found bool) {
	key, rest, nested := strings.Cut(path, ".")
	if value, found = settings[key]; !nested {
		return value, found
	}
	inner, _ := value.(map[string]any)
	return lookUp(inner, rest)
}

func (m *mistakes) checkControlPlane(c *node.Config) {
	plane := c.ControlPlane
	m.require(c.Runtime != node.RuntimeMachine, "Runtime", `a control plane runs only on the "host", where an upgrade does not stop etcd`)
	m.require(c.OCIImage == "", "OCIImage", "it is a machine's root, and a control plane runs on the host")
	m.require(c.Cluster.Version == "" || isAtLeast(c.Cluster.Version, "1.33"), "Cluster.Version", "the oldest that a control plane supports is 1.33.0")
	m.require(c.Kubelet.Auth.ExecCredential == nil, "Kubelet.Auth", "kubeadm joins a control plane with a BootstrapToken only")
	m.require(matches(`|[0-9a-f]{64}`, plane.CertificateKey), "ControlPlane.CertificateKey", "want 64 hex digits, as `kubeadm certs certificate-key` prints")
	m.require(c.Kubelet.Config["rotateCertificates"] != false, "Kubelet.Config.rotateCertificates", "nothing else renews the certificate of a control plane's kubelet")
	joins := c.Cluster.CaCertBase64 != ""
	m.require(joins || plane.CertificateKey+c.Kubelet.Auth.BootstrapToken == "", "Cluster.CaCertBase64",
		"a control plane joins only with the cluster's CA; to start a new cluster, remove the token and the certificate key")
	m.require(!joins || c.Kubelet.ApiServer != "", "Kubelet.ApiServer", "a second control plane needs the cluster's stable endpoint")
	if u, err := url.Parse(serverURL(c.Kubelet.ApiServer)); err == nil && c.Kubelet.ApiServer != "" {
		m.require(u.Port() != "" && strings.Trim(u.Path, "/") == "", "Kubelet.ApiServer", "want the cluster's endpoint with its port, such as api.example:6443")
	}
	m.require(matches(`|\w[\w.:-]*(/\w[\w.-]*)*`, plane.ImageRepository), "ControlPlane.ImageRepository", "want a registry and a path, such as registry.example/k8s")
	m.require(matches(`|v?3\.\d+\.\d+[\w.-]*`, plane.EtcdTag), "ControlPlane.EtcdTag", "want a tag that gives etcd's version, such as 3.6.5-0")
	m.require(matches(`|\w[\w.-]*`, plane.DNSTag), "ControlPlane.DNSTag", "want an image's tag, such as v1.12.1")
	for _, ours := range settingsOfOurs {
		_, set := lookUp(plane.Config, ours[0])
		m.require(!set, "ControlPlane.Config."+ours[0], "%s", ours[1])
	}
	if domain, set := lookUp(plane.Config, "networking.dnsDomain"); set && domain != "cluster.local" {
		name, _ := domain.(string)
		m.require(name != "" && c.Kubelet.Config["clusterDomain"] == name, "Kubelet.Config.clusterDomain", "it must equal ControlPlane.Config.networking.dnsDomain")
	}
}

// ClusterOf returns the settings that a control plane's bundle passes on to every machine's config.
func ClusterOf(c node.Config, workerImages []string) *bundle.Cluster {
	return &bundle.Cluster{
		WorkerImages: workerImages, AddOn: addOnOf(c), ServiceCIDR: cmp.Or(c.Cluster.ServiceCIDR, defaultServices), PodCIDR: c.Cluster.PodCIDR, NodeCIDR: c.CNI.NodeCIDR,
		ImageRepository: c.ControlPlane.ImageRepository, EtcdTag: c.ControlPlane.EtcdTag, DNSTag: c.ControlPlane.DNSTag,
	}
}

// inherit fills in what a config leaves out from a cluster's bundle, which may be nil.
func inherit(c node.Config, made *bundle.Cluster) node.Config {
	if made == nil {
		return c
	}
	c.Runtime = cmp.Or(c.Runtime, node.RuntimeHost)
	c.Cluster.ServiceCIDR, c.Cluster.PodCIDR = cmp.Or(c.Cluster.ServiceCIDR, made.ServiceCIDR), cmp.Or(c.Cluster.PodCIDR, made.PodCIDR)
	if !hasConflist(c) {
		c.CNI.AddOn, c.CNI.NodeCIDR = cmp.Or(c.CNI.AddOn, made.AddOn), cmp.Or(c.CNI.NodeCIDR, made.NodeCIDR)
	}
	if c.ControlPlane == nil {
		c.Images = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Images, made.WorkerImages))))
		return c
	}
	plane := *c.ControlPlane
	plane.ImageRepository, plane.EtcdTag, plane.DNSTag = cmp.Or(plane.ImageRepository, made.ImageRepository), cmp.Or(plane.EtcdTag, made.EtcdTag), cmp.Or(plane.DNSTag, made.DNSTag)
	c.ControlPlane = &plane
	return c
}
