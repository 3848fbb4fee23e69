// The node-os plugin sets up the host's kernel.
package main

import (
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

func main() { nodestep.Main(addGoals) }

func addGoals(s *nodestep.Step) error {
	s.Add(
		&node.KernelModule{Name: "overlay"},
		&node.KernelModule{Name: "br_netfilter"},
		&node.Sysctl{Name: "net.ipv4.ip_forward", Value: "1"},
		&node.Sysctl{Name: "net.bridge.bridge-nf-call-iptables", Value: "1"},

		// The kubelet insists on these, and cannot set them from inside a machine.
		&node.Sysctl{Name: "vm.overcommit_memory", Value: "1"},
		&node.Sysctl{Name: "vm.panic_on_oom", Value: "0"},
		&node.Sysctl{Name: "kernel.panic", Value: "10"},
		&node.Sysctl{Name: "kernel.panic_on_oops", Value: "1"},
		&node.Sysctl{Name: "kernel.keys.root_maxkeys", Value: "1000000"},
		&node.Sysctl{Name: "kernel.keys.root_maxbytes", Value: "25000000"},
	)
	if strings.Contains(s.NodeIP+s.Cluster.ClusterDNS, ":") {
		s.Add(&node.Sysctl{Name: "net.ipv6.conf.all.forwarding", Value: "1"}, &node.Sysctl{Name: "net.bridge.bridge-nf-call-ip6tables", Value: "1"})
	}
	if s.Runtime == node.RuntimeHost {
		s.Add(&node.Package{Name: "iptables", Provides: "/usr/sbin/iptables"})
	}
	return nil
}
