//go:build lab

package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
)

const vmVariable = "LAB_VM"

// The guest runs a script that arrives as a line of base64, and answers with its
// output and then its status. Only the lab's own network reaches that port.
const (
	guestShell = `#!/bin/sh
read -r script
HOME=/root sh -ec "$(echo "$script" | base64 -d)" </dev/null 2>&1
printf '\n%d' $?
`
	guestClient = `exec 3<>/dev/tcp/$1/2222 || exit
{ base64 -w0 <<<"$0"; echo; } >&3
answer=$(cat <&3)
echo "${answer%$'\n'*}"
[ "${answer##*$'\n'}" = 0 ]`
)

// bootGuest starts a host under QEMU, with a copy of the shared folder as it is now.
func (h *host) bootGuest() {
	dir, disk := os.Getenv(vmVariable), inRun(h.name+".img")
	must("cp", "-a", dir+"/lib/modules", h.root+"/usr/lib/")
	kernels, _ := filepath.Glob(dir + "/lib/modules/*") // the pattern is well formed
	must("chroot", h.root, "depmod", filepath.Base(kernels[0]))
	must("cp", "-al", shared("")+"/.", h.root+"/srv/")
	write(h.root+"/usr/sbin/lab-shell", guestShell)
	units := h.root + "/etc/systemd/system/"
	write(units+"lab-shell@.service", "[Service]\nExecStart=/usr/sbin/lab-shell\nStandardInput=socket\n")
	write(units+"lab-shell.socket", "[Socket]\nListenStream=2222\nAccept=yes\nExecStartPre=modprobe -a virtio_pci virtio_net\n"+
		"ExecStartPre=ip address add "+h.ip()+"/24 dev eth0\nExecStartPre=ip link set eth0 up\n[Install]\nWantedBy=sockets.target\n")
	must("chroot", h.root, "systemctl", "enable", "lab-shell.socket")
	must("mkfs.ext4", "-q", "-d", h.root, disk, "8G")
	must("ip", "tuntap", "add", h.name, "mode", "tap")
	must("ip", "link", "set", h.name, "up", "master", "lab0")

	// The cloud kernel has NVMe and ext4 built in, so it needs no initrd.
	qemu := exec.Command(dir+"/qemu", append(strings.Fields(`-accel tcg -cpu max -smp 2 -m 4096 -nodefaults -display none -serial file:`+inRun("console.log")+`
		-drive if=none,id=disk,format=raw,cache=unsafe,file=`+disk+` -device nvme,drive=disk,serial=lab
		-netdev tap,id=net,script=no,downscript=no,ifname=`+h.name+` -device virtio-net-pci,netdev=net,romfile=`),
		"-append", "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet")...)
	qemu.Stderr = os.Stderr
	h.command = func(script string) *exec.Cmd { return exec.Command("bash", "-c", guestClient, script, h.ip()) }
	h.start(qemu)
}

func (h *host) reboot() {
	const which = "cat /proc/sys/kernel/random/boot_id"
	before := h.run(which)
	h.run("systemd-run --quiet --on-active 1 --timer-property AccuracySec=1ms systemctl reboot")
	if err := await(5*time.Minute, func() error { _, err := h.try(`[ "$(` + which + `)" != ` + before + " ]"); return err }); err != nil {
		h.t.Fatal(err)
	}
	h.awaitBoot()
}

func TestVM(t *testing.T) {
	if os.Getenv(vmVariable) == "" {
		t.Fatal("run it with `make test-node-vm`")
	}
	h := layOut(t, "guest")
	flags := map[string]string{}
	for _, runtime := range []string{node.RuntimeMachine, node.RuntimeHost} {
		c := h.config(runtime)
		c.Kubelet.Auth.BootstrapToken, _ = newToken()
		c.Kubelet.Config, c.CRI.Containerd.Config = nil, nil // a kernel of its own needs no allowances
		flags[runtime] = strings.ReplaceAll(h.bundle(c), h.name, runtime)
		for _, ending := range []string{".json", ".bundle"} {
			must("mv", shared(h.name+ending), shared(runtime+ending))
		}
	}
	h.bootGuest()

	const kernel = "sysctl net.ipv4.ip_forward vm.overcommit_memory kernel.panic kernel.panic_on_oops"
	const set, modules = "ip_forward = 1\n.*memory = 1\n.*panic = 10\n.*oops = 1", "lsmod | grep -cE '^(overlay|br_netfilter) ' || true"
	h.run("stat --file-system --format %T /sys/fs/cgroup", "^cgroup2fs$")
	h.run(modules, "^0$")
	original := h.run(kernel, "!= 1")
	for _, runtime := range []string{node.RuntimeMachine, node.RuntimeHost} {
		h.run("bulkhead node apply --timeout 10m "+flags[runtime], "^set +sysctl vm.overcommit_memory = 1", "Node guest is Ready")
		h.servesPod()
		h.want("the pod's memory limit", administer("exec web-guest -- /bin/busybox cat /sys/fs/cgroup/memory.max"), "67108864")

		h.reboot()
		h.run(kernel, set)
		h.run(modules, "^2$")
		if err := await(10*time.Minute, func() error { _, err := h.try("bulkhead node status"); return err }); err != nil {
			t.Fatal(err)
		}
		h.run("bulkhead node status", "^drift +0 changes")
		h.servesPod()

		h.run("bulkhead node reset")
		h.want("the sysctls", h.run(kernel), original)
		administer("delete pod web-guest --force")
	}
	h.reboot()
	h.want("the sysctls", h.run(kernel), original)
	h.run(modules, "^0$")
}
