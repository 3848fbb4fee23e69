package config

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	defaultServices = "10.96.0.0/12"
	defaultPods     = "10.244.0.0"

	// widestLink bounds the built-in network, in which each machine has a route for each address.
	widestLink = 20
	// narrowestPods is the smallest range that holds a kubelet's 110 Pods.
	narrowestPods = 25
)

func hasConflist(c node.Config) bool { return c.CNI.Network != nil && string(c.CNI.Network) != "null" }

func addOnOf(c node.Config) string {
	if c.CNI.AddOn == "" && c.ControlPlane != nil && !hasConflist(c) {
		return node.BuiltInNetwork
	}
	return c.CNI.AddOn
}

// knowsRanges reports whether the config has the cluster's ranges, or defaults for them.
func knowsRanges(c node.Config) bool {
	return c.ControlPlane != nil || c.CNI.AddOn == node.BuiltInNetwork || c.Cluster.ServiceCIDR != ""
}

// prefixes returns nil unless each part of a list with commas is a range.
func prefixes(written string) (all []netip.Prefix) {
	for part := range strings.SplitSeq(written, ",") {
		prefix, err := netip.ParsePrefix(part)
		if err != nil || prefix != prefix.Masked() {
			return nil
		}
		all = append(all, prefix)
	}
	return all
}

// dnsAddress returns the address that kubeadm gives CoreDNS: the tenth of the range.
func dnsAddress(services netip.Prefix) string {
	address := services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address.String()
}

func (m *mistakes) checkNetwork(c *node.Config) {
	builtIn := addOnOf(*c) == node.BuiltInNetwork
	for _, field := range [][2]string{{"Cluster.ServiceCIDR", c.Cluster.ServiceCIDR}, {"Cluster.PodCIDR", c.Cluster.PodCIDR}, {"CNI.NodeCIDR", c.CNI.NodeCIDR}, {"NodeIP", c.NodeIP}} {
		m.require(field[1] == "" || field[0] == "NodeIP" || prefixes(field[1]) != nil, field[0], "want a range that starts at its first address, such as 10.96.0.0/12")
		m.require(!builtIn || !strings.ContainsAny(field[1], ":,"), field[0], "the built-in network has IPv4 only; for IPv6, name another in CNI.AddOn")
	}
	m.require(c.CNI.AddOn == "" || !hasConflist(*c), "CNI.AddOn", "CNI.Network is a network too; keep one of them")
	m.require(c.CNI.AddOn == node.BuiltInNetwork || !matches(`(?i)built.?in|bulkhead|default`, c.CNI.AddOn), "CNI.AddOn", "for Bulkhead's own network, write %q", node.BuiltInNetwork)
	if nodes := prefixes(c.CNI.NodeCIDR); nodes != nil {
		m.require(nodes[0].Bits() >= widestLink, "CNI.NodeCIDR", "the built-in network spans at most a /%d; name another in CNI.AddOn", widestLink)
	}
	if services := prefixes(cmp.Or(c.Cluster.ServiceCIDR, defaultServices)); services != nil && c.ControlPlane != nil {
		m.require(c.Cluster.ClusterDNS == "" || c.Cluster.ClusterDNS == dnsAddress(services[0]), "Cluster.ClusterDNS",
			"kubeadm puts DNS at %s, the tenth address of Cluster.ServiceCIDR; remove this field, or set that one", dnsAddress(services[0]))
	}
}

// withNetwork fills in the address and the ranges, for a config that needs them.
func withNetwork(c node.Config, facts node.Facts) (_ node.Config, err error) {
	if c.CNI.AddOn = addOnOf(c); !knowsRanges(c) {
		return c, nil
	}
	c.Cluster.ServiceCIDR = cmp.Or(c.Cluster.ServiceCIDR, defaultServices)
	c.Cluster.ClusterDNS = cmp.Or(c.Cluster.ClusterDNS, dnsAddress(prefixes(c.Cluster.ServiceCIDR)[0]))
	if c.NodeIP == "" {
		if c.NodeIP, err = ownAddress(facts); err != nil {
			return c, err
		}
	}
	first, _, _ := strings.Cut(c.NodeIP, ",")
	own, err := netip.ParseAddr(first)
	if err != nil {
		return c, err
	}
	link, podBits := linkOf(own, facts), 16
	if c.CNI.AddOn == node.BuiltInNetwork {
		c.CNI.NodeCIDR = cmp.Or(c.CNI.NodeCIDR, netip.PrefixFrom(own, max(link.Bits(), widestLink)).Masked().String())
		podBits = min(podBits, prefixes(c.CNI.NodeCIDR)[0].Bits()-8)
	}
	c.Cluster.PodCIDR = cmp.Or(c.Cluster.PodCIDR, netip.PrefixFrom(netip.MustParseAddr(defaultPods), podBits).Masked().String())

	services, pods := prefixes(c.Cluster.ServiceCIDR), prefixes(c.Cluster.PodCIDR)
	var m mistakes
	near := netip.PrefixFrom(own, max(link.Bits(), widestLink)) // a link may be as wide as 10.0.0.0/8
	m.require(!slices.ContainsFunc(services, near.Overlaps), "Cluster.ServiceCIDR", "%s overlaps this machine's own network, %s; set another", c.Cluster.ServiceCIDR, link)
	m.require(!slices.ContainsFunc(pods, near.Overlaps), "Cluster.PodCIDR", "%s overlaps this machine's own network, %s; set another", c.Cluster.PodCIDR, link)
	m.require(!slices.ContainsFunc(pods, services[0].Overlaps), "Cluster.PodCIDR", "%s overlaps Cluster.ServiceCIDR", c.Cluster.PodCIDR)
	if c.CNI.AddOn == node.BuiltInNetwork {
		nodes := prefixes(c.CNI.NodeCIDR)[0]
		const routed = "the built-in network needs all machines on one link; for a routed site, name another in CNI.AddOn"
		m.require(own.Is4() && link.Bits() < 31, "NodeIP", "%s is alone on its link, and %s", own, routed)
		m.require(nodes.Contains(own) && nodes.Bits() >= link.Bits(), "CNI.NodeCIDR", "it is %s, and this machine is %s on %s: %s", nodes, own, link, routed)
		m.require(pods[0].Bits()+32-nodes.Bits() <= narrowestPods, "Cluster.PodCIDR", "it is too small to give each address of %s a range; want a /%d", nodes, nodes.Bits()-8)
	}
	return c, m.err()
}

// ownAddress returns the IPv4 address on the default route's interface, or else the machine's only one.
func ownAddress(facts node.Facts) (string, error) {
	var candidates []string
	for _, written := range facts.Addresses {
		if prefix, err := netip.ParsePrefix(written); err == nil && prefix.Addr().Is4() && (!prefix.IsSingleIP() || !facts.NoDefaultRoute) {
			candidates = append(candidates, prefix.Addr().String())
		}
	}
	if len(candidates) == 1 || len(candidates) > 1 && !facts.NoDefaultRoute {
		return candidates[0], nil
	}
	return "", problem.New("no default route shows which address is the node's, and the machine has %d: %s", len(candidates), strings.Join(candidates, ", ")).Hint("set NodeIP")
}

// linkOf returns the network that an address is on. If the facts lack the address, it assumes the widest allowed.
func linkOf(own netip.Addr, facts node.Facts) netip.Prefix {
	for _, written := range facts.Addresses {
		if prefix, err := netip.ParsePrefix(written); err == nil && prefix.Addr() == own {
			return prefix.Masked()
		}
	}
	return netip.PrefixFrom(own, widestLink).Masked()
}

// SampleAddress returns an address that a machine with this config could have, in CIDR form as in the facts.
func SampleAddress(c node.Config) string {
	nodes := append(prefixes(c.CNI.NodeCIDR), netip.MustParsePrefix("192.0.2.0/24"))[0]
	if own, err := netip.ParseAddr(c.NodeIP); err == nil {
		return netip.PrefixFrom(own, nodes.Bits()).String()
	}
	return netip.PrefixFrom(nodes.Addr().Next(), nodes.Bits()).String()
}
