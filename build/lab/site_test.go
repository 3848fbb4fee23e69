//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/build/tools"
)

// release is the programs and images of one version of Kubernetes, in the shared folder.
type release struct {
	version, etcdTag, dnsTag string
	sources                  node.Sources
}

var (
	current = sync.OnceValue(func() release {
		return layOutRelease(tools.KubernetesVersion, "3.10.1", program("kubeadm"), os.Getenv(partsVariable), "etcdutl")
	})
	previous = sync.OnceValue(func() release {
		return layOutRelease(tools.PreviousVersion, "3.10", program("kubeadm-previous"), os.Getenv(previousVariable), "etcdctl")
	})
)

// layOutRelease makes each image from its program, under the name that kubeadm expects and its true version.
func layOutRelease(version, pauseTag, kubeadm, etcdDir, restorer string) release {
	programs, parts := filepath.Dir(kubeadm), os.Getenv(partsVariable)
	r := release{version: version, etcdTag: must("cat", etcdDir+"/etcd.version") + "-0", dnsTag: "v" + must("cat", parts+"/coredns.version")}
	r.sources = node.Sources{Kubelet: version + "/kubelet", Kubeadm: version + "/kubeadm", Containerd: "containerd.tgz", Runc: "runc", CNI: "cni.tgz"}
	r.sources.Images = map[string]string{"registry.k8s.io/pause:" + pauseTag: "pause.tar"}
	must("mkdir", shared(version))
	must("cp", kubeadm, programs+"/kubelet", shared(version))
	save := func(name, tag string, files []string, entrypoint ...string) {
		archive, layer := version+"/"+filepath.Base(name), inRun(version+"-"+filepath.Base(name)+".tar")
		must(append([]string{"tar", "-chf", layer, "--absolute-names", "--transform", "s|.*/|usr/local/bin/|"}, files...)...)
		saveImage(archive, "registry.k8s.io/"+name+":"+tag, asset("iptables.tar")+","+layer, entrypoint...) // which also has the loader that conda-forge's programs need
		must("rm", layer)
		r.sources.Images["registry.k8s.io/"+name+":"+tag] = archive + ".tar"
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		save(name, "v"+version, []string{programs + "/" + name})
	}
	save("etcd", r.etcdTag, []string{etcdDir + "/etcd", etcdDir + "/" + restorer})
	save("coredns/coredns", r.dnsTag, []string{parts + "/coredns"}, "coredns")
	return r
}

// site is bare machines with sshd, and an operator's, from which all of them are reached.
type site struct {
	*host    // the operator's
	machines []*host
	dir      string // where the operator's files are made
	config   node.Config
}

const siteDir = "/root/site"

func newSite(t *testing.T, name string, machines int) *site {
	s := &site{host: newHost(t, name+"-ops")}
	s.dir = s.root + siteDir
	s.run("mkdir " + siteDir + "; ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519; echo 'User ops' >/root/.ssh/config")
	for n := range machines {
		h := newHost(t, fmt.Sprint(name, "-", n+1))
		h.run(`useradd --create-home --password '*' ops; mkdir /home/ops/.ssh; echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops
			echo '` + s.run("cat /root/.ssh/id_ed25519.pub") + `' >/home/ops/.ssh/authorized_keys
			echo 127.0.0.1 localhost $(hostname) >/etc/hosts; rm /usr/bin/bulkhead; systemctl enable --now ssh`)
		s.run("echo " + h.ip() + " " + h.name + " >>/etc/hosts; echo " + h.name + " $(cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub) >>/root/.ssh/known_hosts") // all have the base's
		s.machines = append(s.machines, h)
	}
	must("cp", inRun("ops.key"), shared("ops.pub"), s.dir)

	lab := s.host.config(node.RuntimeHost)
	s.config = node.Config{MachineName: name, CRI: lab.CRI, Kubelet: node.KubeletConfig{Config: lab.Kubelet.Config}, CNI: node.CNIConfig{PluginVersion: lab.CNI.PluginVersion}}
	s.config.CRI.SandboxImage = ""
	s.config.ControlPlane = &node.ControlPlaneConfig{KubeProxy: map[string]any{"conntrack": map[string]any{"maxPerCore": 0}}} // or it would write to the kernel that all share
	return s
}

// use writes the config for a release.
func (s *site) use(r release) {
	s.config.Cluster.Version, s.config.ControlPlane.EtcdTag, s.config.ControlPlane.DNSTag, s.config.Sources = r.version, r.etcdTag, r.dnsTag, r.sources
	s.run("cd " + siteDir + "; ln -sf /srv/*.tgz /srv/*.tar /srv/runc /srv/broken-kubelet /srv/" + r.version + " .")
	s.saveConfig()
}

func (s *site) saveConfig() {
	encoded, _ := json.Marshal(s.config) // it is plain data
	write(s.dir+"/cluster.json", string(encoded))
}

// list writes the hosts file. Each entry is a machine's, in YAML's flow style, without its SSH.
func (s *site) list(entries ...string) {
	text := "Config: cluster.json\nHosts:\n"
	for i, entry := range entries {
		if entry != "-" {
			text += "- {SSH: " + s.machines[i].name + ", " + entry + "}\n"
		}
	}
	write(s.dir+"/hosts.yaml", text)
}

// shareCompiled spares each machine compiling the plugins again.
func (s *site) shareCompiled() {
	for _, h := range s.machines {
		must("cp", "-an", s.root+"/root/.cache", h.root+"/root/")
	}
}

// in returns a script that runs in the operator's folder.
func in(script string) string { return "cd " + siteDir + "\n" + script }

// kubectl asks the API server of a control plane.
func (h *host) kubectl(command string, more ...string) (string, error) {
	words := append([]string{"--kubeconfig", h.root + "/etc/kubernetes/admin.conf", "--server", "https://" + h.ip() + ":6443"}, append(strings.Fields(command), more...)...)
	output, err := exec.Command(program("kubectl"), words...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// administer runs kubectl until it succeeds.
func (h *host) administer(command string, more ...string) (output string) {
	h.t.Helper()
	if err := await(3*time.Minute, func() (err error) { output, err = h.kubectl(command, more...); return err }); err != nil {
		pods, _ := h.kubectl("get pods --all-namespaces -o wide") // the server may be down
		events, _ := h.kubectl("get events --all-namespaces --field-selector type=Warning")
		h.t.Fatalf("%s\n%s\n%v", pods, events, err)
	}
	return output
}

const shopImage = "shop.example/web:1"

// writeShop writes an application, whose server and client are on different machines.
func (s *site) writeShop(server, client *host) {
	deployment := func(name string, on *host) string {
		return strings.NewReplacer("NAME", name, "HOST", on.name, "IMAGE", shopImage).Replace(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: NAME}, spec: {selector: {matchLabels: {app: NAME}}, template: {metadata: {labels: {app: NAME}},
  spec: {nodeSelector: {kubernetes.io/hostname: HOST}, terminationGracePeriodSeconds: 1, containers: [{name: main, image: "IMAGE"}]}}}}
`)
	}
	write(s.dir+"/shop/shop.yaml", deployment("web", server)+deployment("client", client)+
		"---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}\n")
}

// shopAnswers waits until the client reaches the server by its Service's name.
func (h *host) shopAnswers() {
	h.t.Helper()
	if page := h.administer("exec deployment/client -- busybox timeout 3 wget -qO- http://web/"); !strings.HasPrefix(page, "web-") {
		h.t.Fatalf("the Service answered %q", page)
	}
}
