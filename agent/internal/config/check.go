package config

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bulkhead/bulkhead/abi/node"
)

func matches(pattern, text string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString(text)
}

func isNodeName(text string) bool { return validation.IsDNS1123Subdomain(text) == nil }

const labelForm = "at most 63 letters, digits, dots, dashes and underscores, with a letter or a digit at each end"

func (m *mistakes) require(holds bool, field, format string, args ...any) {
	if !holds {
		m.add(field, format, args...)
	}
}

func (m *mistakes) check(c *node.Config, needs Needs) {
	m.require(c.MachineName != "", "MachineName", "it is not set; it names the install, and labels the Node")
	m.require(validation.IsValidLabelValue(c.MachineName) == nil, "MachineName", "it labels the Node, so it is %s", labelForm)
	m.require(c.NodeName == "" || isNodeName(c.NodeName), "NodeName", "a Node's name has only lower-case letters, digits, dots and dashes")
	m.require(c.NodeIP == "" || !slices.ContainsFunc(strings.Split(c.NodeIP, ","), isNoIP), "NodeIP", "want an IP address, or two with a comma between")
	m.require(slices.Contains([]string{"", node.RuntimeMachine, node.RuntimeHost}, c.Runtime), "Runtime", `want "machine" or "host"`)
	m.require(c.OCIImage == "" || c.Runtime != node.RuntimeHost, "OCIImage", `it is a machine's root, and Runtime is "host"; remove one of them`)

	if c.ControlPlane != nil {
		needs = NeedsNoCluster // only the machine knows whether it has yet to join
		m.checkControlPlane(c)
	}
	if needs > NeedsNoCluster || c.Cluster.CaCertBase64 != "" {
		m.checkCA("Cluster.CaCertBase64", c.Cluster.CaCertBase64)
	}
	m.require(!isNoIP(c.Cluster.ClusterDNS) || c.Cluster.ClusterDNS == "" && (knowsRanges(*c) || needs == NeedsNoCluster), "Cluster.ClusterDNS", "want the IP address of the cluster's DNS Service")
	m.checkNetwork(c)
	m.checkVersion("Cluster.Version", c.Cluster.Version, "1.28.0", true)
	m.checkVersion("CRI.Containerd.Version", c.CRI.Containerd.Version, "1.6.0", false)
	if written := c.CRI.Containerd.Version; written != "" && isAtLeast(c.Cluster.Version, "1.38") {
		m.require(isAtLeast(written, "2.0"), "CRI.Containerd.Version", "a kubelet of 1.38 or later needs containerd 2")
	}
	if ca := c.CRI.MirrorCaCertBase64; ca != "" {
		m.checkCA("CRI.MirrorCaCertBase64", ca)
	}
	m.checkVersion("CRI.Runc.Version", c.CRI.Runc.Version, "1.0.0", false)
	m.checkVersion("CNI.PluginVersion", c.CNI.PluginVersion, "0.8.0", false)

	if needs > NeedsNoCluster || c.Kubelet.ApiServer != "" {
		m.checkURL("Kubelet.ApiServer", serverURL(c.Kubelet.ApiServer), "https")
	}
	m.checkAuth(c.Kubelet.Auth, needs == NeedsCredential)
	m.checkLabels(c.Kubelet)
	m.checkImages(c)
	m.checkNoPassword("CRI.Containerd.Config", c.CRI.Containerd.Config)
	if network := c.CNI.Network; network != nil && string(network) != "null" {
		var list struct {
			CNIVersion, Name string
			Plugins          []struct{ Type string }
		}
		m.require(json.Unmarshal(network, &list) == nil && list.CNIVersion != "" && list.Name != "" && len(list.Plugins) > 0,
			"CNI.Network", "want a conflist: an object with cniVersion, name and plugins")
	}
	s := c.Sources
	for _, source := range [][2]string{{"Kubelet", s.Kubelet}, {"Kubeadm", s.Kubeadm}, {"Containerd", s.Containerd}, {"Runc", s.Runc}, {"CNI", s.CNI}, {"DebianMirror", s.DebianMirror}} {
		if strings.Contains(source[1], "://") || source[0] == "DebianMirror" && source[1] != "" {
			m.checkURL("Sources."+source[0], source[1], "https", "http")
		}
	}
	m.require(matches(`[a-z]*`, s.DebianSuite), "Sources.DebianSuite", "want the name of a release, such as bookworm")
}

func (m *mistakes) checkCA(field, encoded string) {
	pem := decodePEM(encoded)
	m.require(x509.NewCertPool().AppendCertsFromPEM(pem), field, "want a PEM certificate in base64, as a kubeconfig's certificate-authority-data has it")
	m.require(!strings.Contains(string(pem), "PRIVATE KEY"), field, "it holds a private key; give the certificate alone")
}

func isNoIP(text string) bool { return net.ParseIP(text) == nil }

func (m *mistakes) checkVersion(field, written, least string, required bool) {
	if written == "" && !required {
		return
	}
	parsed, err := version.ParseSemantic(written)
	m.require(err == nil && written == strings.TrimSpace(written), field, "want a version with three parts, such as %s", least)
	m.require(err != nil || parsed.AtLeast(version.MustParse(least)), field, "the oldest that is supported is %s", least)
}

func (m *mistakes) checkURL(field, written string, schemes ...string) {
	u, err := url.Parse(written)
	m.require(err == nil && slices.Contains(schemes, u.Scheme) && u.Hostname() != "", field, "want a URL that starts with %s://", schemes[0])
	m.require(err != nil || u.User == nil && u.RawQuery == "", field, "the URL has a user or a query, which plans and plugins would be shown")
}

func (m *mistakes) checkAuth(auth node.Auth, required bool) {
	const field = "Kubelet.Auth"
	exec := auth.ExecCredential
	m.require(auth.BootstrapToken == "" || exec == nil, field, "it has both BootstrapToken and ExecCredential; keep exactly one")
	m.require(auth.BootstrapToken != "" || exec != nil || !required, field, "it needs exactly one of BootstrapToken and ExecCredential")
	m.require(matches(`|[a-z0-9]{6}\.[a-z0-9]{16}`, auth.BootstrapToken), field+".BootstrapToken", "want 6 and then 16 lower-case letters and digits, with a dot between")
	if exec == nil {
		return
	}
	m.require(matches(`(/[\w.+-]+)+`, exec.Command), field+".ExecCredential.command", "want an absolute path, with no spaces or other special characters")
	m.require(matches(`|client\.authentication\.k8s\.io/v1(beta1)?`, exec.APIVersion), field+".ExecCredential.apiVersion", "want client.authentication.k8s.io/v1, or v1beta1")
	m.require(matches(`|Never|IfAvailable`, exec.InteractiveMode), field+".ExecCredential.interactiveMode", "a kubelet has no terminal; want Never")
}

func (m *mistakes) checkLabels(k node.KubeletConfig) {
	for _, key := range slices.Sorted(maps.Keys(k.Labels)) {
		field := fmt.Sprintf("Kubelet.Labels[%q]", key)
		m.require(validation.IsQualifiedName(key) == nil, field, "a key is an optional domain and a slash, and then %s", labelForm)
		m.require(validation.IsValidLabelValue(k.Labels[key]) == nil, field, "a value is %s", labelForm)
		reserved := matches(`(.*\.)?(kubernetes|k8s)\.io/.*`, key) &&
			!matches(`(.*\.)?(kubelet|node)\.kubernetes\.io/.*|(topology|failure-domain\.beta)\.kubernetes\.io/(zone|region)|(beta\.)?kubernetes\.io/(hostname|os|arch)|beta\.kubernetes\.io/instance-type`, key)
		m.require(!reserved, field, "a kubelet may not give itself this label; add it with kubectl, or use a key under node.kubernetes.io")
		m.require(key != "bulkhead.dev/machine-name", field, "MachineName sets this label")
	}
	seen := map[string]bool{}
	for i, taint := range k.RegisterWithTaints {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		field := fmt.Sprintf("Kubelet.RegisterWithTaints[%d]", i)
		m.require(validation.IsQualifiedName(key) == nil && validation.IsValidLabelValue(value) == nil && matches(`NoSchedule|PreferNoSchedule|NoExecute`, effect),
			field, "want KEY=VALUE:EFFECT or KEY:EFFECT, with a label's key and value, and NoSchedule, PreferNoSchedule or NoExecute")
		m.require(!seen[key+":"+effect], field, "an earlier taint has this key and effect")
		seen[key+":"+effect] = true
	}
}

func (m *mistakes) checkImages(c *node.Config) {
	check := func(field, reference string) {
		_, err := name.ParseReference(reference)
		m.require(err == nil && matches(`\w[\w./:@-]*`, reference), field, "want an image, such as registry.example/team/app:1.0")
	}
	if c.OCIImage != "" {
		check("OCIImage", c.OCIImage)
	}
	if c.CRI.SandboxImage != "" {
		check("CRI.SandboxImage", c.CRI.SandboxImage)
	}
	for i, reference := range c.Images {
		check(fmt.Sprintf("Images[%d]", i), reference)
	}
	for _, registry := range slices.Sorted(maps.Keys(c.CRI.Mirrors)) {
		field := fmt.Sprintf("CRI.Mirrors[%q]", registry)
		m.require(matches(`\w[\w.-]*(:\d+)?`, registry), field, "the key is a registry's host, such as docker.io")
		for _, mirror := range c.CRI.Mirrors[registry] {
			m.checkURL(field, mirror, "https", "http")
		}
	}
}

func (m *mistakes) checkNoPassword(field string, settings map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		m.require(!matches(`(?i)auth|password|identitytoken|authorization`, key), field+"."+key, "plans and plugins would be shown this credential; use an image pull Secret")
		inner, _ := settings[key].(map[string]any)
		m.checkNoPassword(field+"."+key, inner)
	}
}
