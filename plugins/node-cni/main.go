// The node-cni plugin asks for the CNI plugins, and for the pods' network if there is one.
package main

import (
	"fmt"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

func main() { nodestep.Main(addGoals) }

func addGoals(s *nodestep.Step) error {
	archive := fmt.Sprintf("v%s/cni-plugins-linux-%s-v%[1]s.tgz", s.CNI.PluginVersion, s.Facts.Architecture)
	s.Add(
		nodestep.Artifact(node.Artifact{Path: "/opt/cni/bin", Archive: true},
			s.Sources.CNI, "https://github.com/containernetworking/plugins/releases/download", archive, archive+".sha256"),
		&node.Directory{Path: "/etc/cni/net.d"},
		&node.Directory{Path: "/var/lib/cni", Mode: "0700", Data: true},
	)
	switch {
	case s.CNI.AddOn == node.BuiltInNetwork:
		return addBuiltInNetwork(s)
	case s.Cluster.ServiceCIDR != "" && s.Facts.NoDefaultRoute:
		addRoutes(s, serviceRoutes(s), "")
	}
	if s.CNI.Network == nil {
		return nil
	}
	return addConflist(s, s.CNI.Network)
}

func addConflist(s *nodestep.Step, conflist any) error {
	network, err := nodestep.JSON(conflist)
	s.Add(&node.File{Path: "/etc/cni/net.d/10-bulkhead.conflist", Content: network})
	return err
}
