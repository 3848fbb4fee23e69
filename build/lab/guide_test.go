//go:build lab

package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent"
	"github.com/bulkhead/bulkhead/build/testenv"
)

func TestTheAirGapGuide(t *testing.T) {
	t.Parallel()
	blocks := testenv.Shown(t, "docs/air-gap.md")
	h, outside := newHost(t, "guide"), shared("guide")
	c := h.config("")
	saveConfig := func() {
		encoded, _ := json.Marshal(c) // it is plain data
		write(outside+"/agent.json", string(encoded))
	}
	saveConfig()
	must("sh", "-ec", `cd "$0"; PATH=$0/..:$PATH; ln -s ../kubelet ../*.tgz ../runc ../debs ../*.tar .`+"\n"+blocks[0]+blocks[4], outside)
	h.copyCompiled()

	c.Kubelet.Auth.BootstrapToken, _ = newToken()
	saveConfig()
	h.run("mkdir /root/carried; cd /srv/guide; cp agent.json ops.pub node.bundle /root/carried; cd /root/carried\n"+blocks[5], "Node guide is Ready", "^drift +0 changes")
	h.servesPod()
}

// With no bundle, the programs come from servers that have the real sites' layouts.
func TestOnline(t *testing.T) {
	t.Parallel()
	h := newHost(t, "online")
	must("cp", asset("busybox/bin/busybox"), h.root+"/usr/bin/")
	c := h.config(node.RuntimeHost)
	runc := c.CRI.Runc.Version
	h.run(strings.NewReplacer("ARCH", runtime.GOARCH, "CONTAINERD", c.CRI.Containerd.Version, "RUNC", runc, "CNI", c.CNI.PluginVersion).Replace(`mkdir /site; cd /site
		publish() { mkdir -p ${2%/*}; ln -s /srv/$1 $2; (cd ${2%/*}; sha256sum ${2##*/}) >$3; }
		publish kubelet v1.34.3/bin/linux/ARCH/kubelet sum; head -c 64 sum >v1.34.3/bin/linux/ARCH/kubelet.sha256
		publish containerd.tgz vCONTAINERD/containerd-CONTAINERD-linux-ARCH.tar.gz vCONTAINERD/containerd-CONTAINERD-linux-ARCH.tar.gz.sha256sum
		publish runc vRUNC/runc.ARCH vRUNC/runc.sha256sum
		publish cni.tgz vCNI/cni-plugins-linux-ARCH-vCNI.tgz vCNI/cni-plugins-linux-ARCH-vCNI.tgz.sha256
		systemd-run --unit site busybox httpd -f -p 127.0.0.1:8000 -h /site
		timeout 60 sh -c 'until ss -Hltn sport 8000 | grep .; do sleep 0.1; done'`))
	const site = "http://127.0.0.1:8000"
	c.Sources.Kubelet, c.Sources.Containerd, c.Sources.Runc, c.Sources.CNI = site, site, site, site
	c.Kubelet.Auth.BootstrapToken, _ = newToken()
	before := h.snapshot()

	c.CRI.Runc.Version = "1.1.13"
	h.fails("bulkhead node apply "+h.save(c), "v1.1.13/runc.sha256sum: the server answered 404")
	h.wantUnchanged(before)

	c.CRI.Runc.Version = runc
	h.save(c)
	h.run("cd /root; ln -s /srv/*.tar /srv/debs .; cp /srv/online.json agent.json\n"+testenv.Shown(t, "docs/nodes.md")[0], "^ok +credential", "Node online is Ready")
	h.servesPod()
	h.run("ctr version", "Version: +v"+c.CRI.Containerd.Version)
	h.run("systemctl stop site")
	h.run("bulkhead node apply "+h.save(c), "nothing to change")

	// A program that imports package agent does the same as the commands.
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	must("cp", self, shared("embedded-agent"))
	h.run("rm /etc/sysctl.d/99-zz-bulkhead.conf; /srv/embedded-agent apply /srv/online.json", "^create file /etc/sysctl.d/99-zz-bulkhead.conf", "Node online is Ready")
	h.run("/srv/embedded-agent reset", "^stop unit kubelet.service", "^the module|^the package|^the network")
	h.fails("bulkhead node status", "no node is installed")
}

// embeddedAgent is what the test's own program does on a host, under another name.
func embeddedAgent() (err error) {
	var result *agent.Result
	options := agent.Options{Report: func(c agent.Change) { fmt.Println(c.Action, c.Thing) }}
	if os.Args[1] == "reset" {
		result, err = agent.Reset(context.Background(), options)
	} else if config, readErr := agent.ReadConfig(os.Args[2]); readErr != nil {
		return readErr
	} else {
		options.ConfigFile = os.Args[2]
		result, err = agent.Apply(context.Background(), config, options)
	}
	if err == nil {
		fmt.Println(strings.Join(append(result.Remains, result.Health), "\n"))
	}
	return err
}
