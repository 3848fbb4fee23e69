package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

func TestTheNetworkFollowsFromTheMachine(t *testing.T) {
	for _, test := range []struct{ fields, addresses, want string }{
		{``, "192.168.1.7/24", "192.168.1.7 builtin 192.168.1.0/24 10.244.0.0/16 10.96.0.10"},
		{``, "10.0.33.7/8", "10.0.33.7 builtin 10.0.32.0/20 10.240.0.0/12 10.96.0.10"},
		{`, "CNI": {"AddOn": "flannel"}`, "192.168.1.7/24", "192.168.1.7 flannel  10.244.0.0/16 10.96.0.10"},
		{`, "NodeIP": "172.16.0.2"`, "192.168.1.7/24 172.16.0.2/22", "172.16.0.2 builtin 172.16.0.0/22 10.244.0.0/14"},
		{``, "192.168.1.7/24 172.16.0.2/22", "the machine has 2"},
		{``, "10.96.3.7/24", "Cluster.ServiceCIDR: 10.96.0.0/12 overlaps"},
		{``, "10.244.3.7/24", "Cluster.PodCIDR: 10.244.0.0/16 overlaps"},
		{`, "NodeIP": "192.168.1.7"`, "192.168.1.7/32", "alone on its link"},
		{`, "NodeIP": "fd00::7"`, "fd00::7/64", "IPv4 only"},
		{`, "CNI": {"NodeCIDR": "192.168.0.0/22"}`, "192.168.1.7/24", "all machines on one link"},
		{`, "CNI": {"AddOn": "built-in"}`, "192.168.1.7/24", `write "builtin"`},
		{`, "Runtime": "machine"`, "192.168.1.7/24", `only on the "host"`},
	} {
		c, err := Parse([]byte(`{"MachineName": "a", "Cluster": {"Version": "1.34.3"}, "ControlPlane": {}`+test.fields+"}"), NeedsCredential, bundle.Versions{})
		if err == nil {
			c, err = WithDefaults(c, node.Facts{Hostname: "a", Addresses: strings.Fields(test.addresses), NoDefaultRoute: true})
		}
		got := fmt.Sprintln(c.NodeIP, c.CNI.AddOn, c.CNI.NodeCIDR, c.Cluster.PodCIDR, c.Cluster.ClusterDNS)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s on %s: got %s, want %s", test.fields, test.addresses, got, test.want)
		}
	}
}
