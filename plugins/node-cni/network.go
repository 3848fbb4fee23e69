package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

// The built-in network gives the Nth address of CNI.NodeCIDR the Nth range of Cluster.PodCIDR, and each machine
// a route to every such range. So it needs no daemon, and a new machine changes no other.

type table = map[string]any

func plus(address netip.Addr, n uint32) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(address.AsSlice())+n)))
}

func addBuiltInNetwork(s *nodestep.Step) error {
	own, badIP := netip.ParseAddr(s.NodeIP)
	nodes, badNodes := netip.ParsePrefix(s.CNI.NodeCIDR)
	pods, badPods := netip.ParsePrefix(s.Cluster.PodCIDR)
	if err := errors.Join(badIP, badNodes, badPods); err != nil {
		return err
	}
	bits := max(24, pods.Bits()+32-nodes.Bits())
	routes, last := serviceRoutes(s), uint32(1)<<(32-nodes.Bits())-1
	var ownPods netip.Prefix
	for n := range last + 1 {
		switch machine, itsPods := plus(nodes.Addr(), n), netip.PrefixFrom(plus(pods.Addr(), n<<(32-bits)), bits); {
		case machine == own:
			ownPods = itsPods
		case n != 0 && n != last:
			routes += route(itsPods.String(), machine.String())
		}
	}

	// Only what leaves the cluster is masqueraded, so that Pods see each other's addresses.
	var firewall string
	for _, rule := range []string{
		fmt.Sprintf("POSTROUTING -t nat -s %s ! -d %s -j MASQUERADE", ownPods, pods),
		fmt.Sprintf("FORWARD -s %s -j ACCEPT", ownPods),
		fmt.Sprintf("FORWARD -d %s -j ACCEPT", ownPods),
	} {
		firewall += fmt.Sprintf("ExecStart=-iptables -w -D %s\nExecStart=iptables -w -A %[1]s\nExecStop=-iptables -w -D %[1]s\n", rule)
	}
	if s.Runtime != node.RuntimeHost { // or else node-os has asked for it
		s.Add(&node.Package{Name: "iptables", Provides: "/usr/sbin/iptables"})
	}
	addRoutes(s, routes, firewall)
	return addConflist(s, table{"cniVersion": "1.0.0", "name": "bulkhead", "plugins": []table{
		{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "ipam": table{"type": "host-local", "subnet": ownPods}},
		{"type": "portmap", "capabilities": table{"portMappings": true}},
	}})
}

// routeMark is a protocol number that nobody has registered. It tells our routes from all others.
const routeMark = "177"

func route(to, via string) string {
	return fmt.Sprintf("route replace %s via %s proto %s\n", to, via, routeMark)
}

// serviceRoutes let a connection to a Service get as far as kube-proxy's rules, with no default route.
func serviceRoutes(s *nodestep.Step) (routes string) {
	for services := range strings.SplitSeq(s.Cluster.ServiceCIDR, ",") {
		for own := range strings.SplitSeq(s.NodeIP, ",") {
			if !strings.Contains(services+own, ":") && own != "" {
				routes += route(services, own)
			}
		}
	}
	return routes
}

const routesFile = "/etc/cni/bulkhead-routes"

const networkUnit = `[Unit]
Description=The routes and firewall rules of Kubernetes Pods
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=oneshot
RemainAfterExit=yes
Restart=on-failure
RestartSec=2
ExecStart=ip -batch ` + routesFile + `
ExecStop=-ip route flush proto ` + routeMark + `
`

// A link that goes down takes its routes along, and a network manager that restarts may remove them.
const (
	refreshUnit = `[Unit]
Description=Put back the routes of Kubernetes Pods

[Service]
Type=oneshot
LogLevelMax=notice
ExecStart=ip -batch ` + routesFile + "\n"

	refreshTimer = `[Timer]
OnActiveSec=20
OnUnitInactiveSec=20
AccuracySec=1
`
)

func addRoutes(s *nodestep.Step, routes, firewall string) {
	s.Add(
		&node.Package{Name: "iproute2", Provides: "/usr/sbin/ip"},
		&node.File{Path: routesFile, Content: routes, OnHost: true},
		&node.File{Path: node.UnitDir + "/bulkhead-routes.service", Content: refreshUnit, OnHost: true},
		&node.Unit{Name: "bulkhead-network.service", Content: networkUnit + firewall, OnHost: true, RestartOn: []string{routesFile}},
		&node.Unit{Name: "bulkhead-routes.timer", Content: refreshTimer, OnHost: true},
	)
}
