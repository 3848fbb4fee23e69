package system

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
)

const resolvedFile = "/run/systemd/resolve/resolv.conf"

// podLink matches the interfaces that Pods' networks make.
var podLink = regexp.MustCompile(`^(cni|flannel|cilium|cali|kube-|vxlan\.calico)`)

// defaultLink returns the interface of the default route, or "".
func defaultLink() string {
	for _, table := range [][2]string{{"/proc/net/route", `(?m)^(\S+)\t00000000\t`}, {"/proc/net/ipv6_route", `(?m)^0{32} 00 .* ([^l\s]\S*)$`}} {
		if match := regexp.MustCompile(table[1]).FindStringSubmatch(Read(table[0])); match != nil {
			return match[1]
		}
	}
	return ""
}

// addresses returns the addresses that another machine could reach. The default route's interface comes first.
func addresses() (all []string, noDefaultRoute bool) {
	links, _ := net.Interfaces() // with none, there are no addresses
	preferred := defaultLink()
	for _, link := range links {
		var own []string
		listed, _ := link.Addrs() // it may have just gone
		for _, address := range listed {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() && !podLink.MatchString(link.Name) {
				own = append(own, prefix.String())
			}
		}
		if link.Name == preferred {
			all = append(own, all...)
		} else {
			all = append(all, own...)
		}
	}
	return all, preferred == ""
}

// HasAddress reports whether an address is one of this machine's.
func HasAddress(ip net.IP) bool {
	own, _ := net.InterfaceAddrs() // with none, the address is not here
	return slices.ContainsFunc(own, func(a net.Addr) bool { n, ok := a.(*net.IPNet); return ok && n.IP.Equal(ip) })
}

func hasNameserver(resolvConf string) bool {
	return slices.ContainsFunc(regexp.MustCompile(`(?m)^\s*nameserver\s+(\S+)`).FindAllStringSubmatch(resolvConf, -1), func(match []string) bool {
		address, err := netip.ParseAddr(match[1])
		return err == nil && !address.IsLoopback()
	})
}

// NetworkRemains lists what Pods' networking has left. A reset does not remove it, since
// others' firewall rules are mixed in.
func NetworkRemains(ctx context.Context) (remains []string) {
	links, _ := net.Interfaces() // with none, there is nothing to say
	for _, link := range links {
		if podLink.MatchString(link.Name) {
			remains = append(remains, "the network interface "+link.Name+", until a reboot or `ip link delete`")
		}
	}
	rules, _ := Host.Run(ctx, "iptables-save") // without the program, we cannot tell
	if chains := regexp.MustCompile(`(?m)^:(KUBE|CNI)-`).FindAllString(rules, -1); chains != nil {
		remains = append(remains, fmt.Sprintf("%d iptables chains named KUBE-… or CNI-…, until a reboot", len(chains)))
	}
	return remains
}
