//go:build lab

package lab

import (
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

const (
	rollout      = "bulkhead node rollout --hosts hosts.yaml --bundle cluster.bundle --key ops.pub --images shop.bundle"
	bundleShop   = "bulkhead bundle create shop --image " + shopImage + "=web.tar --key ops.key -o shop.bundle"
	bundleNodes  = "bulkhead bundle create --config cluster.json --key ops.key -o cluster.bundle"
	controlPlane = "Role: control-plane"
)

// It runs the air-gap guide. The machines have no default route, no nameserver and no registry.
func TestAClusterFromOneBundle(t *testing.T) {
	t.Parallel()
	s := newSite(t, "gap", 3)
	plane, one, two := s.machines[0], s.machines[1], s.machines[2]
	s.use(current())
	s.list(controlPlane, "", "")
	s.writeShop(one, two)
	guide := func(n int, patterns ...string) {
		t.Helper()
		block := testenv.Shown(t, "docs/air-gap.md")[n]
		s.run(in(strings.NewReplacer("create overlays/prod", "create shop --image "+shopImage+"=web.tar", "ssh cp-1 ", "ssh "+plane.name+" ").Replace(block)), patterns...)
	}
	guide(1)
	s.shareCompiled()

	// ssh checks the host's key as it always does, and one machine that cannot be reached stops all.
	s.run("cp /root/.ssh/known_hosts /root/known; sed -i '$d' /root/.ssh/known_hosts")
	s.fails(in(rollout), two.name+": ssh failed", "Host key verification failed", "no node was changed")
	s.run("cp /root/known /root/.ssh/known_hosts")

	guide(2, `^gap-1, the control plane gap-1: \d+ changes to make`, `^  init +a new cluster of v1.34.3`, `^gap-3, the worker gap-3`,
		"^gap-1: generation 1, .* the control plane is healthy", "^gap-3: generation 1, .* Node gap-3 is Ready")
	guide(3)
	plane.shopAnswers()
	plane.want("the tokens that are left", plane.administer("-n kube-system get secrets -o name --field-selector type=bootstrap.kubernetes.io/token"), "")
	plane.run("bulkhead node status", `^expires +\d+-\d+-\d+ +pki/apiserver.crt`, "^drift +0 changes")
	one.run("ctr -n k8s.io images list", shopImage+" .*pinned=pinned", "kube-proxy", "!kube-apiserver")
	one.fails("grep -rlE 'client-key-data|PRIVATE KEY' /etc/kubernetes /var/lib/bulkhead/journal.json")

	// Run again, it sends nothing, and repairs what is lost.
	one.run("ctr -n k8s.io images remove " + shopImage)
	s.run(in(rollout), "!send ", "^gap-1: nothing to change", "^gap-2: load +image "+shopImage, "^gap-2: generation 1, after 1 change", "^gap-3: nothing to change")

	plane.fails("bulkhead node reset", "last control plane", "--destroy-cluster", "nothing was deleted")
}
