//go:build lab

package lab

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/testenv"
)

// killOn starts a script, and kills it at the first line that matches.
func (h *host) killOn(pattern, script string) {
	h.t.Helper()
	cmd := h.command("echo $$; exec 2>&1\n" + script)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	var printed []string
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if printed = append(printed, lines.Text()); regexp.MustCompile(pattern).MatchString(lines.Text()) {
			h.run("kill -KILL " + printed[0])
			_, _ = stdout.Close(), cmd.Wait() // it was killed
			return
		}
	}
	h.t.Fatalf("%s\n%s ended with %v, and never printed %s", strings.Join(printed, "\n"), script, cmd.Wait(), pattern)
}

// killAgentWhen runs a rollout, and kills the agent and its kubeadm on a machine once a condition holds there.
func (s *site) killAgentWhen(h *host, condition string) {
	s.t.Helper()
	killer := h.command(`until pgrep -x kubeadm >/dev/null && ` + condition + `; do sleep 0.05; done; pkill -KILL -x 'bulkhead|kubeadm'`)
	if err := killer.Start(); err != nil {
		s.t.Fatal(err)
	}
	printed := s.fails(in(rollout), "run it again to go on")
	defer time.AfterFunc(10*time.Second, func() { _ = killer.Process.Kill() }).Stop() // it may have just ended
	if err := killer.Wait(); err != nil {
		s.t.Fatalf("the rollout failed by itself:\n%s", printed)
	}
}

func (s *site) bundleAll() {
	s.t.Helper()
	s.saveConfig()
	s.run(in(bundleNodes + "\n" + bundleShop))
	s.shareCompiled()
}

func (h *host) versions() string {
	return h.administer("get nodes -o jsonpath={.items[*].status.nodeInfo.kubeletVersion}")
}

func TestLongAnUpgrade(t *testing.T) {
	s := newSite(t, "up", 3)
	plane, one, two := s.machines[0], s.machines[1], s.machines[2]
	s.use(previous())
	s.list(controlPlane, "", "")
	s.writeShop(one, two)
	s.bundleAll()

	// A kill in the middle of init is not undone, and the next run finishes it.
	s.killAgentWhen(plane, "[ -e /var/lib/etcd/member ]")
	plane.fails("bulkhead node reset", "--destroy-cluster")
	s.run(in(rollout), "^up-1: generation 1", "^up-3: generation 1")
	s.run(in("ssh up-1 sudo cat /etc/kubernetes/admin.conf >kubeconfig; bulkhead apply --kubeconfig kubeconfig --bundle shop.bundle --key ops.pub --applyset shop --wait"))
	plane.shopAnswers()
	plane.administer("create configmap kept --from-literal a=before")

	s.use(current())
	s.bundleAll()
	s.run(in(rollout+" --dry-run"), "^  save +a snapshot of etcd", "^  upgrade +the control plane to v1.34.3", `restart +unit kubelet.service .*\(needs a drain\)`)

	// What a drain would refuse stops the rollout before the control plane is touched.
	plane.administer("run stray --image "+shopImage+" --overrides", `{"spec":{"nodeName":"up-3","terminationGracePeriodSeconds":1}}`)
	s.fails(in(rollout), "no controller would make these Pods again: default/stray", "!up-1: (save|upgrade)")
	plane.administer("delete pod stray")

	// The agent is killed while kubeadm replaces etcd, and the manifest is lost, as it is between kubeadm's two moves.
	s.killAgentWhen(plane, "grep -q 'etcd:3.6' /etc/kubernetes/manifests/etcd.yaml")
	plane.run("/usr/local/bin/kubelet --version; rm /etc/kubernetes/manifests/kube-scheduler.yaml; ls /var/backups/bulkhead/*/etcd.db", "v1.33.4")
	plane.fails("bulkhead node rollback", "cannot read its data", "bulkhead node restore /var/backups/bulkhead/2")

	// The rollout is killed, and the machine goes on without it. Then a budget holds up the first worker.
	s.killOn("^up-1: upgrade ", in("exec "+rollout))
	plane.administer("create poddisruptionbudget web --selector app=web --min-available 1")
	s.fails(in(rollout+" --drain-timeout 5s"), "waiting for an earlier run", "the PodDisruptionBudget web does not let default/web-", "^up-1: uncordon Node up-2", "1 of 3 machines done")
	plane.want("the versions", plane.versions(), "v1.34.3 v1.33.4 v1.33.4")
	plane.want("the cordons", plane.administer("get nodes -o jsonpath={.items[*].spec.unschedulable}"), "")
	plane.administer("delete poddisruptionbudget web")

	// A worker whose upgrade fails goes back with the new images, and the next is left alone.
	one.run(`mkdir /etc/systemd/system/kubelet.service.d; printf '[Service]\nExecStartPre=sh -c "/usr/local/bin/kubelet --version | grep v1.33"\n' >/etc/systemd/system/kubelet.service.d/lab.conf; systemctl daemon-reload`)
	s.fails(in(rollout), "up-2: .*kubelet", "rolled back to generation 1, which works", "!^up-3: (restart|update)")
	plane.want("the versions", plane.versions(), "v1.34.3 v1.33.4 v1.33.4")
	one.run("bulkhead node status; ctr -n k8s.io images list", "kube-proxy:v1.34.3 .*pinned=pinned")
	plane.administer("-n kube-system rollout status daemonset/kube-proxy --timeout 20s")
	one.run("rm -r /etc/systemd/system/kubelet.service.d; systemctl daemon-reload")

	s.run(in(rollout), "^up-1: nothing to change", "drain +Node up-3", "^up-3: generation 2, .* v1.34.3", "!up-3: send ")
	plane.want("the versions", plane.versions(), "v1.34.3 v1.34.3 v1.34.3")
	plane.want("the data", plane.administer("get configmap kept -o jsonpath={.data.a}"), "before")
	plane.shopAnswers()
	plane.fails("bulkhead node rollback", "may not be able to read", "node restore")

	for _, h := range s.machines {
		h.powerCut()
	}
	plane.shopAnswers()
	s.run(in(rollout), "^up-1: nothing to change", "^up-3: nothing to change")

	// The manual's way back.
	plane.administer("create configmap later")
	blocks := testenv.Shown(t, "docs/control-plane.md")
	for _, h := range []*host{one, two} {
		h.run(blocks[2], "generation 1, .* v1.33.4")
	}
	plane.run(strings.ReplaceAll(blocks[3], "20270102T030405Z-v1.33.4", "*-v1.33.4"), "generation 1, .* v1.33.4, and the control plane is healthy", "^drift +0 changes")
	plane.want("the data", plane.administer("get configmap kept later --ignore-not-found -o jsonpath={.items[*].metadata.name}"), "kept")
	plane.shopAnswers()
}

func (h *host) etcdMembers() string {
	return h.administer("-n kube-system get pods -l component=etcd -o jsonpath={.items[*].spec.nodeName}")
}

func TestLongASecondControlPlane(t *testing.T) {
	s := newSite(t, "ha", 3)
	first, second, worker := s.machines[0], s.machines[1], s.machines[2]
	point := func(at *host) {
		for _, h := range s.machines {
			h.run("echo 127.0.0.1 localhost $(hostname) >/etc/hosts; echo " + at.ip() + " api.lab >>/etc/hosts")
		}
	}
	point(first)
	s.use(current())
	s.writeShop(worker, worker)
	s.list(controlPlane, controlPlane, "")
	s.bundleAll()
	s.fails(in(rollout), "needs a stable endpoint", "no node was changed")

	s.config.Kubelet.ApiServer = "api.lab:6443"
	s.saveConfig()
	s.list(controlPlane, "-", "")
	s.run(in(rollout))
	first.administer("create configmap kept --from-literal a=before")

	// No second cluster is started: not while a listed machine has one, and not while one answers at the endpoint.
	s.list("-", controlPlane, "")
	s.fails(in(rollout), "ha-3 belongs to one, so a new one is not started")
	s.list("-", controlPlane, "-")
	s.fails(in(rollout), "a server already answers at api.lab:6443")

	// A join that is cut off once etcd has been told is finished by the next run.
	s.list(controlPlane, controlPlane, "")
	s.killAgentWhen(second, "[ -e /etc/kubernetes/manifests/etcd.yaml ]")
	s.run(in(rollout), "^ha-2: join ", "^ha-2: generation 1, .* the control plane is healthy", "^ha-1: nothing to change")
	second.want("the members", second.etcdMembers(), "ha-1 ha-2")
	second.want("the shared keys", second.administer("-n kube-system get secret kubeadm-certs --ignore-not-found"), "")
	second.fails("bulkhead node restore $(bulkhead node snapshot)", "etcd still runs on "+first.ip())

	// Both are stopped, and neither has a quorum alone.
	for _, h := range []*host{first, second} {
		h.run("systemctl stop kubelet; pkill -KILL -x etcd")
	}
	second.fails("bulkhead node reset", "may be the cluster's last", "nothing was deleted")
	s.run(in(rollout))

	// The first leaves, once the endpoint has moved.
	first.fails("bulkhead node reset --destroy-cluster", "the cluster's endpoint api.lab:6443 leads to this machine", "nothing was deleted")
	point(second)
	first.run("bulkhead node reset", `^leave +etcd, which keeps \[ha-2\]`, "^delete +Node ha-1", "remains: the snapshots")
	first.fails("ls /var/lib/etcd /etc/kubernetes 2>/dev/null | grep . || pgrep 'etcd|kube'")
	second.want("the data", second.administer("get configmap kept -o jsonpath={.data.a}"), "before")
	second.administer("create configmap after")

	// It is still listed first, and joins. This time it is done by hand, as the manual says.
	invitation := strings.Fields(second.run(testenv.Shown(t, "docs/control-plane.md")[0] + "echo $token $key $ca"))
	invitation = invitation[len(invitation)-3:]
	c := s.config
	plane := *c.ControlPlane
	c.ControlPlane, c.Kubelet.Auth.BootstrapToken, plane.CertificateKey, c.Cluster.CaCertBase64 = &plane, invitation[0], invitation[1], invitation[2]
	first.secrets = append(first.secrets, invitation[1])
	must("cp", s.dir+"/cluster.bundle", shared("ha.bundle"))
	first.run("bulkhead node apply --bundle /srv/ha.bundle --key /srv/ops.pub "+first.save(c), "^join ", "the control plane is healthy")
	first.fails("grep -rlE '" + invitation[0] + "|" + invitation[1] + "' /var/lib/bulkhead /etc /run --exclude-dir=containerd")
	first.want("the data", first.administer("get configmap kept after -o jsonpath={.items[*].metadata.name}"), "kept after")
	first.run("bulkhead node reset")

	second.fails("bulkhead node reset", "last control plane")
	second.run("bulkhead node reset --destroy-cluster", "^save +a last snapshot")
}

// One machine, with no rollout.
func TestLongAControlPlaneIsLookedAfter(t *testing.T) {
	s := newSite(t, "lone", 1)
	h := s.machines[0]
	s.use(current())
	s.writeShop(h, h)
	s.bundleAll()
	must("sh", "-ec", `cd "$0"; cp cluster.bundle "$1"/lone.bundle; cp shop.bundle "$1"; ln -s /srv/bulkhead "$2"/usr/bin/`, s.dir, shared(""), h.root)
	apply := func(more string) string {
		return "bulkhead node apply --bundle /srv/lone.bundle --key /srv/ops.pub " + h.save(s.config) + more
	}
	h.run("mkdir -p /etc/ssl/certs") // real machines have it; otherwise the kubelet makes it for the API server
	before := h.snapshot()

	// What kubeadm refuses before it has written anything is undone.
	h.run("mv /usr/sbin/losetup /root/")
	h.fails(apply(""), "losetup", "the install was undone")
	h.run("mv /root/losetup /usr/sbin/")
	h.run(apply(" --images /srv/shop.bundle"), "^init ", "^load +image "+shopImage, "the control plane is healthy")
	h.run(apply(" --images /srv/shop.bundle"), "nothing to change")
	h.run("bulkhead apply --kubeconfig /etc/kubernetes/admin.conf --bundle /srv/shop.bundle --key /srv/ops.pub --applyset shop --wait")
	h.shopAnswers()

	// A Pod that would pull all the same is named, and images that leave are unpinned.
	s.run(in("sed -i 's/name: main,/name: main, imagePullPolicy: Always,/' shop/shop.yaml\n" + bundleShop))
	must("cp", s.dir+"/shop.bundle", shared("always.bundle"))
	h.run(apply(""), "^unpin +image "+shopImage)
	h.fails(apply(" --images /srv/always.bundle"), `pull-policy: .*Deployment web \(`+shopImage, "IfNotPresent", "nothing was changed")

	// Lost files are drift, and an administrator's edit is not.
	h.run("cd /etc/kubernetes; rm manifests/kube-apiserver.yaml pki/apiserver.key scheduler.conf kubelet.conf; echo '# mine' >>manifests/kube-scheduler.yaml")
	h.fails("bulkhead node status", "^repair +the control plane's pki/apiserver.crt, scheduler.conf, manifests/kube-apiserver.yaml, kubelet.conf")
	h.run(apply(""), "generation 2, after 1 change")
	h.run("bulkhead node status; grep '# mine' /etc/kubernetes/manifests/kube-scheduler.yaml; mv /etc/kubernetes/pki/ca.key /root/")
	h.fails(apply(""), "ca.key is gone", "snapshot")
	h.run("mv /root/ca.key /etc/kubernetes/pki/")

	// Certificates that are close to their end are renewed, and the servers use the new ones.
	h.run(`echo '{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: v1.34.3, certificateValidityPeriod: 240h}' | sed 's/^/---\n/' >/root/short.yaml
		kubeadm certs renew all --config /root/short.yaml`)
	h.fails("bulkhead node status", "^renew +the certificates", "^expires +"+time.Now().Add(240*time.Hour).UTC().Format(time.DateOnly))
	h.run(apply(""), "^renew ")
	for _, port := range []int{6443, 2379} {
		var expires time.Time
		connection, err := tls.Dial("tcp", fmt.Sprint(h.ip(), ":", port), &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
			expires = state.PeerCertificates[0].NotAfter
			return nil
		}})
		if err == nil {
			_ = connection.Close() // nothing was written
		}
		if time.Until(expires) < 300*24*time.Hour {
			t.Errorf("the certificate at port %d expires at %s (%v)", port, expires, err)
		}
	}

	// A setting is changed beside an administrator's own, and one that does not work is taken back.
	h.administer("-n kube-system patch configmap kubeadm-config -p", fmt.Sprintf(`{"data":{"ClusterConfiguration":%q}}`,
		strings.Replace(h.administer("-n kube-system get configmap kubeadm-config -o jsonpath={.data.ClusterConfiguration}"), "scheduler: {}", "scheduler: {extraArgs: [{name: v, value: '1'}]}", 1)))
	withFlag := func(name string) map[string]any {
		return map[string]any{"apiServer": map[string]any{"certSANs": []string{"api.example"}, "extraArgs": []map[string]string{{"name": name, "value": "2h"}}}}
	}
	s.config.ControlPlane.Config = withFlag("event-ttl")
	h.run(apply(""), "^update +the control plane's settings", "generation 3")
	h.run("cat /etc/kubernetes/manifests/*", "--event-ttl=2h", "--v=1")
	h.administer("get nodes --tls-server-name api.example")
	s.config.ControlPlane.Config = withFlag("no-such-flag")
	h.fails(apply(" --timeout 45s"), "unknown flag: --no-such-flag", "rolled back to generation 3, which works")
	s.config.ControlPlane.Config = withFlag("event-ttl")

	s.config.Cluster.ServiceCIDR = "10.100.0.0/16"
	h.fails(apply(""), "Cluster.ServiceCIDR would change")
	s.config.Cluster.ServiceCIDR = ""

	// The machine is lost, and a bare one takes its place.
	h.administer("create configmap kept")
	h.run(testenv.Shown(t, "docs/control-plane.md")[1] + "mv /var/backups/bulkhead/* /root/saved")
	h.run("bulkhead node reset --destroy-cluster", "remains: the snapshots")
	h.run("rm -r /var/backups/bulkhead")
	h.wantUnchanged(before)
	h.run(apply(" --images /srv/shop.bundle"))
	h.run("bulkhead node restore /root/saved", "the control plane is healthy")
	h.administer("get configmap kept")
	h.shopAnswers()

	// An add-on turns the built-in network off.
	s.config.CNI.AddOn = "flannel"
	h.run(apply(""), "remove +file /etc/cni/net.d/10-bulkhead.conflist")
	h.run("ip route; iptables-save", "!10.244.9.0/24", "^10.96.0.0/12")
}
