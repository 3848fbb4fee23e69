// The node-rootfs plugin asks for the systemd-nspawn machine that the node runs in.
package main

import (
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/plugins/internal/nodestep"
)

func main() { nodestep.Main(addGoals) }

// The machine keeps the node's packages apart from the host's. It is no boundary
// of security: it has the host's network, and every capability.
const settings = `[Exec]
Boot=yes
Capability=all
PrivateUsers=no
SystemCallFilter=@keyring bpf perf_event_open
LinkJournal=no
ResolvConf=RESOLVER

[Network]
Private=no
VirtualEthernet=no

[Files]
`

// runc lets every container make device nodes, and a cgroup cannot allow more than its parent.
const service = `[Service]
Environment=SYSTEMD_NSPAWN_API_VFS_WRITABLE=network
DeviceAllow=block-* rwm
DeviceAllow=char-* rwm
TasksMax=infinity
Restart=on-failure
`

func addGoals(s *nodestep.Step) error {
	if s.Runtime != node.RuntimeMachine {
		return nil
	}
	resolver := "replace-host"
	if s.Facts.Resolved {
		resolver = "replace-uplink"
	}
	machine := &node.Machine{Image: s.OCIImage, Settings: strings.Replace(settings, "RESOLVER", resolver, 1), Service: service}
	if s.Facts.ModulesDir {
		machine.Settings += "BindReadOnly=/lib/modules\n"
	}
	if exec := s.Kubelet.Auth.ExecCredential; exec != nil {
		machine.Settings += "BindReadOnly=" + exec.Command + "\n" // the config allows only plain characters there
	}
	s.Add(
		&node.Package{Name: "systemd-container", Provides: "/usr/bin/systemd-nspawn"},
		machine,
		&node.File{Path: "/etc/hostname", Content: s.Facts.Hostname + "\n"},
		// The kubelet exits without it.
		&node.File{Path: "/etc/tmpfiles.d/bulkhead.conf", Content: "L /dev/kmsg - - - - /dev/null\n"},
		// Or else a container that ignores SIGTERM holds up an upgrade for 90 s.
		&node.File{Path: "/etc/systemd/system.conf.d/bulkhead.conf", Content: "[Manager]\nDefaultTimeoutStopSec=15s\n"},
	)

	// nspawn mounts the controllers of cgroup v1 read-only, and no mount is shared in a container.
	prepare := "[Unit]\nDescription=Mounts for a Kubernetes node\nBefore=containerd.service kubelet.service\n\n" +
		"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=mount --make-rshared /\n"
	for _, controller := range s.Facts.CgroupV1 {
		prepare += "ExecStart=-mount -o remount,bind,rw " + nodestep.Command(controller) + "\n"
	}
	s.Add(&node.Unit{Name: "bulkhead-mounts.service", Content: prepare})
	return nil
}
