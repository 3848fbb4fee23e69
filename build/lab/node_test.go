//go:build lab

package lab

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
)

func (h *host) want(what, got, want string) {
	h.t.Helper()
	if got != want {
		h.t.Fatalf("%s is %q, want %q", what, got, want)
	}
}

// Its two hosts are in the cluster at once.
func TestTwoNodes(t *testing.T) {
	t.Parallel()
	machine, direct := newHost(t, "one"), newHost(t, "two")
	t.Run("a machine, with a token", func(t *testing.T) {
		machine.t = t
		t.Parallel()
		machineLife(machine)
	})
	t.Run("on the host, with an exec credential", func(t *testing.T) {
		direct.t = t
		t.Parallel()
		hostLife(direct)
	})
}

func machineLife(h *host) {
	c := h.config("")
	token, revoke := newToken()
	c.Kubelet.Auth.BootstrapToken, c.Cluster.Version, c.Sources.Kubelet = token, "1.33.4", "kubelet-previous"
	c.Kubelet.Labels, c.Kubelet.RegisterWithTaints = map[string]string{"example.com/rack": "a1"}, []string{"lab=yes:NoSchedule"}
	flags := h.bundle(c)
	before := h.snapshot()
	h.run("bulkhead node check "+flags, "^ok +credential", "!FAILED")
	h.run("bulkhead node plan "+flags, `^install +package systemd-container +\[step 2 \(node-rootfs\)\]`, `^    \+.*"--hostname-override=one"`, "the credential, which is not shown")
	h.wantUnchanged(before)

	h.run("bulkhead node apply "+flags, "generation 1, .* Node one is Ready, with kubelet v1.33.4")
	h.servesPod()
	h.want("a label", h.node(`.metadata.labels.example\.com/rack`), "a1")
	h.want("the machine's label", h.node(`.metadata.labels.bulkhead\.dev/machine-name`), "rack-one")
	h.want("the taint", h.node(`.spec.taints[?(@.key=="lab")].value`), "yes")
	h.run("bulkhead node apply "+flags, "^rack-one: nothing to change$")
	h.run("systemd-run --machine kube1 --quiet --pipe /usr/local/bin/ctr -n k8s.io containers list", webImage, "!bulkhead-probe")
	h.fails("grep -rl " + token + " /var/lib/bulkhead/journal.json /root/.cache /var/log")

	// An upgrade takes the other slot, and needs no token.
	revoke()
	h.writeToHostPath("/srv/data", "rows")
	holdsData := func() {
		h.t.Helper()
		h.want("the volume", h.run("systemd-run --machine $(machinectl list --no-legend | cut -d' ' -f1) --quiet --pipe /bin/cat /srv/data/file"), "rows")
	}
	c.Cluster.Version, c.Sources.Kubelet = "1.34.3", "kubelet"
	c.Kubelet.Labels, c.Kubelet.RegisterWithTaints = map[string]string{"example.com/row": "b"}, []string{"lab=no:NoSchedule"}
	flags = h.bundle(c)
	const taint = "taint node one --overwrite lab=no:NoSchedule"
	h.fails("bulkhead node apply "+flags, "nothing was changed", "kubectl "+taint+"$", "!unpack")
	administer(taint)

	// That restarts the Pods, so the Node is drained first.
	h.run("bulkhead node plan "+flags, "stop +unit systemd-nspawn@kube1.service +\\(needs a drain\\)")
	h.fails("bulkhead node apply "+flags, "restarts the Pods of the Node one", "--kubeconfig", "--no-drain", "nothing was changed")
	must("cp", inRun("admin.conf"), inRun("ca.crt"), inRun("admin.crt"), inRun("admin.key"), h.root+"/root/")
	drained := flags + " --kubeconfig /root/admin.conf"
	h.fails("bulkhead node apply "+drained, "no controller would make these Pods again: default/web-one", "--delete-bare-pods", "nothing was changed")
	h.want("the cordon", h.node(".spec.unschedulable"), "")
	h.run("bulkhead node apply --delete-bare-pods "+drained, "^drain +Node one", "^uncordon Node one", "unpack +machine kube2", "stop +unit systemd-nspawn@kube1", "move +/srv/data from machine kube1 to kube2", "!move +/(etc|usr|var)", "generation 2, .* v1.34.3")
	h.want("the labels", h.node(`.metadata.labels.example\.com/row`)+h.node(`.metadata.labels.example\.com/rack`), "b")
	holdsData()
	h.servesPod()
	h.want("the number of certificates", fmt.Sprint(strings.Count(administer("get csr"), token[:6])), "1")
	administer("taint node one --overwrite lab=yes:NoSchedule")
	h.run("bulkhead node rollback --no-drain", "!unpack", "generation 1, .* v1.33.4")
	h.want("the label", h.node(`.metadata.labels.example\.com/rack`), "a1")
	holdsData()
	administer(taint)
	administer("drain one --force") // with which it needs no flag
	h.run("bulkhead node rollback", "generation 2, .* v1.34.3")
	h.want("another's cordon", h.node(".spec.unschedulable"), "true")
	administer("uncordon one")

	// A broken one undoes itself.
	c.Sources.Kubelet = "broken-kubelet"
	flags = h.bundle(c)
	h.fails("bulkhead node apply --no-drain "+flags, "the kubelet keeps exiting", "this kubelet is broken", "rolled back to generation 2, which works")
	holdsData()

	// The node does not leave the data behind.
	c.Runtime, c.OCIImage = node.RuntimeHost, ""
	h.fails("bulkhead node plan "+h.bundle(c), "would leave the machine kube2.*/var/lib/machines/kube2/srv/data")
	c.Runtime, c.OCIImage = "", rootImage
	h.run("bulkhead node status", "^runtime +machine kube2", "^generation +2", "Node one is Ready, with kubelet v1.34.3", "^drift +0 changes")
	h.servesPod()

	// Under another name the certificate is not used, and with a dead token the kubelet
	// runs and does not join, while the old Node is still Ready.
	c.Sources.Kubelet, c.NodeName = "kubelet", "renamed"
	flags = h.bundle(c)
	h.fails("bulkhead node apply "+flags, "credential: the API server does not accept the bootstrap token", "nothing was changed", "--skip credential")
	h.fails("bulkhead node apply --no-drain --skip credential --timeout 5s "+flags, "!unpack", "rolled back to generation 2")

	h.run("bulkhead node reset", "remove +machine kube1", "remove +machine kube2", "remains: the package systemd-container", "remains: the network interface cni0")
	h.fails("ls /var/lib/bulkhead /var/lib/kubelet /var/lib/machines/kube1 /etc/systemd/nspawn/kube2.nspawn 2>/dev/null | grep . || pgrep 'kubelet|httpd'")
}

func hostLife(h *host) {
	c := h.config(node.RuntimeHost)
	id := issue("system:node:"+h.name, "system:nodes")
	status, _ := json.Marshal(map[string]string{"clientCertificateData": id.cert, "clientKeyData": id.key}) // they are strings
	secret := base64.StdEncoding.EncodeToString(status)
	write(h.root+"/usr/bin/credential", "#!/bin/sh\n[ \"$1\" = 'a b\"$c%d' ] && printf "+
		`'{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":%s}' "$(echo $STATUS | base64 -d)"`)
	c.Kubelet.Auth.ExecCredential = &node.ExecCredential{Command: "/usr/bin/credential", Args: []string{`a b"$c%d`}, Env: []node.ExecEnv{{Name: "STATUS", Value: secret}}}
	h.secrets = append(h.secrets, secret[:60])
	c.CRI.Mirrors = map[string][]string{"docker.io": {"https://mirror.example"}}
	flags := h.bundle(c)
	h.run("mkdir /etc/containerd /data; echo '# theirs' >/etc/containerd/config.toml; chown 5 /etc/containerd/config.toml; mkdir /data/inner; echo whole >/data/file")
	h.run("mount -t tmpfs none /data/inner; echo too >/data/inner/file")
	before := h.snapshot()

	// A bundle that has changed, or that is another's, touches nothing.
	h.run("cp /srv/" + h.name + ".bundle /root/changed; printf something-else | dd of=/root/changed bs=1 seek=30000000 conv=notrunc 2>&1")
	h.fails("bulkhead node apply "+strings.Replace(flags, "/srv/"+h.name+".bundle", "/root/changed", 1), "the bundle is damaged, or has been changed")
	h.fails("bulkhead node apply "+strings.Replace(flags, "ops.pub", "stranger.pub", 1), "not made by this key")
	h.fails("bulkhead node apply "+strings.Replace(flags, "--key /srv/ops.pub", "", 1), "only with the key that signed it")
	h.wantUnchanged(before)

	h.run("bulkhead node plan "+flags, "^update +file /etc/containerd/config.toml", "contents that are not shown", "!theirs")
	h.run("bulkhead node apply "+flags, "Node "+h.name+" is Ready")
	h.servesPod()
	h.run("ctr -n k8s.io images list", webImage+" .*io.cri-containerd.pinned=pinned")
	h.run("bulkhead node apply "+flags, "nothing to change")

	// Drift is seen and repaired, and only what it touched is restarted.
	h.run("echo ' ' >>/etc/kubernetes/kubelet.json; chmod 0 /opt/cni/bin/bridge; ctr -n k8s.io images remove " + pauseImage + "; echo 0 >/proc/sys/net/ipv4/ip_forward")
	h.fails("bulkhead node status", "^drift +5 changes", "mode 0000 to 0755")
	h.run("bulkhead node apply "+flags, "restart +unit kubelet", "!unit containerd", "load +image "+pauseImage, "generation 1,")

	// What has left the config goes.
	c.CRI.Mirrors, c.Images = nil, nil
	h.run("bulkhead node apply "+h.bundle(c), "remove +file /etc/containerd/certs.d/docker.io/hosts.toml", "unpin +image "+webImage, "!restart", "generation 2,")
	h.run("bulkhead node status")

	// A link that a step has made does not lead its next goal out of its grant.
	withGoal := func(kind, spec string) string {
		write(inRun("steps-"+h.name+"/plugins.toml"), must(shared("bulkhead"), "node", "pipeline")+"\n[[pipelines.node.steps]]\nuse = 'jsonnet'\nwrite = ['/opt/x']\n")
		write(inRun("steps-"+h.name+"/main.jsonnet"), fmt.Sprintf("{apiVersion: %q, kind: %q, metadata: {name: 'x'}, spec: %s}", node.APIVersion, kind, spec))
		return h.bundle(c, "--root", inRun("steps-"+h.name), inRun("steps-"+h.name))
	}
	h.run("bulkhead node apply "+withGoal("Symlink", "{path: '/opt/x/l', target: '/etc'}"), "create +link /opt/x/l")
	h.fails("bulkhead node apply "+withGoal("File", "{path: '/opt/x/l/escaped'}"), "would be written through the link /opt/x/l")
	h.fails("bulkhead node apply "+withGoal("Directory", "{path: '/opt/x/l', data: true}"), "would be written through the link /opt/x/l")
	h.fails("ls /etc/escaped")

	// A reset stops at a mount that it cannot remove, and never deletes through one.
	// It is where a storage driver has one: under pods, the kubelet removes what no pod owns.
	const volume = "/var/lib/kubelet/plugins/example.com/globalmount"
	h.run("mkdir -p " + volume + "; mount --rbind /data " + volume + "; systemd-run --unit busy --service-type exec --working-directory " + volume + " sleep 999")
	h.fails("bulkhead node reset", "cannot unmount "+volume)
	h.run("ls /var/lib/kubelet/pods; systemctl stop busy")
	h.run("bulkhead node reset", "restore +file /etc/containerd/config.toml")
	h.want("the mounted data", h.run("cat /data/file /data/inner/file"), "whole\ntoo")
	h.wantUnchanged(before)
}

func TestLongAKillAtEachStep(t *testing.T) {
	t.Parallel()
	for _, runtime := range []string{node.RuntimeHost, node.RuntimeMachine} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, "cut-"+runtime)
			c := h.config(runtime)
			c.Kubelet.Auth.BootstrapToken, _ = newToken()
			apply := "bulkhead node apply " + h.bundle(c)

			// Each run makes one more change, and is killed.
			runs := 0
			for ; h.killAt(2, apply); runs++ {
				if runs == 100 {
					t.Fatal("it makes no progress")
				}
			}
			h.run(apply)
			h.run("bulkhead node status")
			h.servesPod()
			// So is each reset.
			for h.killAt(2, "bulkhead node reset") {
				runs++
			}
			h.run("bulkhead node reset")

			before, steps := h.snapshot(), 1
			stride := map[string]int{node.RuntimeHost: 1, node.RuntimeMachine: 4}[runtime] // a machine takes seconds to unpack
			for ; h.killAt(steps, apply); steps += stride {
				if _, err := h.try("bulkhead node reset"); err != nil {
					t.Fatalf("after a kill at step %d: %v", steps, err)
				}
				h.wantUnchanged(before)
			}
			if t.Logf("%d runs were killed and taken up again, and an install has about %d steps", runs, steps); steps < 20 {
				t.Error("the kills did not reach every step")
			}
		})
	}
}
