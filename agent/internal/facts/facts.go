// Package facts learns what the steps may know of this machine.
package facts

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// Gather changes nothing, and needs no privilege.
func Gather() (f node.Facts, err error) {
	f = node.Facts{
		Architecture: runtime.GOARCH,
		Kernel:       system.Read("/proc/sys/kernel/osrelease"),
		Resolved:     system.Exists("/run/systemd/resolve/resolv.conf"),
		ModulesDir:   system.Exists("/lib/modules"),
	}
	for _, key := range []string{"ID", "VERSION_ID"} {
		if match := regexp.MustCompile(`(?m)^` + key + `="?([^"\n]*)`).FindStringSubmatch(system.Read("/etc/os-release")); match != nil {
			f.OS = strings.TrimSpace(f.OS + " " + match[1])
		}
	}
	devices, _ := filepath.Glob("/sys/bus/pci/devices/*") // the pattern is well formed
	for _, device := range devices {
		f.PCI = append(f.PCI, strings.ReplaceAll(system.Read(device+"/vendor")+":"+system.Read(device+"/device"), "0x", ""))
	}
	f.PCI = slices.Compact(slices.Sorted(slices.Values(f.PCI)))

	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	if err != nil {
		return f, err
	}
	for _, mount := range mounts {
		if filepath.Dir(mount.Mountpoint) == "/sys/fs/cgroup" {
			f.CgroupV1 = append(f.CgroupV1, mount.Mountpoint)
		}
	}
	f.CgroupV1 = slices.Compact(slices.Sorted(slices.Values(f.CgroupV1)))
	f.Hostname, err = os.Hostname()
	return f, err
}
