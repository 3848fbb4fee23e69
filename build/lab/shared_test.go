//go:build lab

package lab

import (
	"cmp"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/bulkhead/bulkhead/abi/node"
)

// The images, which exist only as archives.
const (
	pauseImage = "lab.example/pause:1"
	webImage   = "lab.example/web:1"
	rootImage  = "lab.example/root:1"
)

// shared returns a path in the folder that every host has at /srv.
func shared(name string) string { return inRun("shared", name) }

// saveImage writes an archive as `docker save` does. Its layers have commas between them.
func saveImage(name, reference, layers string, entrypoint ...string) {
	dir := inRun("image-" + name)
	archive := []string{"tar", "-cf", shared(name + ".tar"), "-C", dir, "manifest.json", "config.json"}
	var names, digests []string
	for layer := range strings.SplitSeq(layers, ",") {
		file, err := os.Open(layer)
		if err != nil {
			log.Panic(err)
		}
		digest, err := digest.FromReader(file)
		if err := errors.Join(err, file.Close()); err != nil {
			log.Panic(err)
		}
		names, digests, archive = append(names, filepath.Base(layer)), append(digests, string(digest)), append(archive, "-C", filepath.Dir(layer), filepath.Base(layer))
	}
	list := func(texts []string) []byte { encoded, _ := json.Marshal(texts); return encoded } // they are strings
	write(dir+"/config.json", fmt.Sprintf(`{"architecture":%q,"os":"linux","config":{"Env":["PATH=/usr/local/bin:/usr/sbin:/bin"],"Entrypoint":%s},"rootfs":{"type":"layers","diff_ids":%s}}`,
		runtime.GOARCH, list(entrypoint), list(digests)))
	write(dir+"/manifest.json", fmt.Sprintf(`[{"Config":"config.json","RepoTags":[%q],"Layers":%s}]`, reference, list(names)))
	must(archive...)
}

// fillShared lays out what an operator has: the binary, the sources, and keys.
func fillShared() {
	write(shared("broken-kubelet"), "#!/bin/sh\necho this kubelet is broken >&2\nexit 1\n")
	must("cp", "-r", "../../bin/bulkhead", asset("debs"), asset("sources/runc"), asset("sources/cni.tgz"), shared(""))
	must("cp", cmp.Or(os.Getenv("LAB_CONTAINERD"), asset("sources/containerd.tgz")), shared("containerd.tgz"))
	for _, name := range []string{"kubelet", "kubelet-previous"} {
		must("cp", program(name), shared(name))
	}
	const stoppable = "trap exit TERM; %s & wait"
	saveImage("pause", pauseImage, asset("busybox.tar"), "sh", "-c", `[ "$0" != -v ] || exit 0; `+fmt.Sprintf(stoppable, "sleep 999999")) // as kubeadm's Job runs it
	saveImage("web", webImage, asset("busybox.tar"), "sh", "-c", "echo $HOSTNAME >/index.html; "+fmt.Sprintf(stoppable, "httpd -f -p 8080 -h /"))
	saveImage("root", rootImage, asset("base.tar"))
	for _, name := range []string{"ops", "stranger"} {
		private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.SkipPassword)
		if err != nil {
			log.Panic(err)
		}
		write(inRun(name+".key"), string(private))
		write(shared(name+".pub"), string(public))
	}
}

// config returns that of a host, with no credential yet.
func (h *host) config(runtime string) node.Config {
	c := node.Config{MachineName: "rack-" + h.name, NodeIP: h.ip(), Runtime: runtime, Images: []string{webImage}}
	c.Cluster = node.ClusterConfig{CaCertBase64: base64.StdEncoding.EncodeToString([]byte(authority.cert)), ClusterDNS: "10.79.0.10", Version: "1.34.3"}
	c.Kubelet.ApiServer, c.CRI.SandboxImage = "https://"+serverIP+":6443", pauseImage
	c.CNI.Network = fmt.Appendf(nil, `{"cniVersion":"1.0.0","name":"lab","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,`+
		`"ipam":{"type":"host-local","subnet":%q,"routes":[{"dst":"%s/32"}]}}]}`, h.pods(), serverIP)
	c.Sources = node.Sources{
		Kubelet: "kubelet", Containerd: "containerd.tgz", Runc: "runc", CNI: "cni.tgz", Packages: "debs",
		Images: map[string]string{pauseImage: "pause.tar", webImage: "web.tar", rootImage: "root.tar"},
	}
	c.CRI.Containerd.Version = must("cat", asset("sources/containerd.version"))
	c.CRI.Runc.Version, c.CNI.PluginVersion = must("cat", asset("sources/runc.version")), must("cat", asset("sources/containernetworking-plugins.version"))
	if runtime != node.RuntimeHost {
		c.OCIImage = rootImage
	}

	// The lab's hosts share a full disk, perhaps swap, and lack a capability.
	c.Kubelet.Config = map[string]any{"failSwapOn": false, "imageGCHighThresholdPercent": 100, "evictionHard": map[string]any{"memory.available": "50Mi"}}
	_ = json.Unmarshal([]byte(`{"plugins":{"io.containerd.grpc.v1.cri":{"restrict_oom_score_adj":true,"disable_apparmor":true,`+
		`"containerd":{"runtimes":{"runc":{"options":{"NoNewKeyring":true}}}}}}}`), &c.CRI.Containerd.Config) // it is valid
	return c
}

// save writes a config, and returns the flag that names it on the host.
func (h *host) save(c node.Config) string {
	encoded, _ := json.Marshal(c) // it is plain data
	write(shared(h.name+".json"), string(encoded))
	if token := c.Kubelet.Auth.BootstrapToken; token != "" {
		h.secrets = append(h.secrets, token[7:])
	}
	return "--config /srv/" + h.name + ".json"
}

// bundle makes one from a config, outside the host, and returns the flags that name both there.
func (h *host) bundle(c node.Config, more ...string) string {
	flags := h.save(c)
	must(append([]string{shared("bulkhead"), "bundle", "create", "--config", shared(h.name + ".json"), "--key", inRun("ops.key"), "-o", shared(h.name + ".bundle")}, more...)...)
	h.copyCompiled()
	return flags + " --bundle /srv/" + h.name + ".bundle --key /srv/ops.pub"
}

// copyCompiled spares each host compiling the plugins again.
func (h *host) copyCompiled() {
	must("cp", "-an", inRun(".cache"), h.root+"/root/")
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }
