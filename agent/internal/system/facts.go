package system

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/bulkhead/bulkhead/abi/node"
)

// Facts returns what the steps may know of this machine. It changes nothing, and needs no privilege.
func Facts() (f node.Facts, err error) {
	f = node.Facts{
		Architecture: runtime.GOARCH,
		Kernel:       Read("/proc/sys/kernel/osrelease"),
		Resolved:     Exists(resolvedFile),
		ModulesDir:   Exists("/lib/modules"),
	}
	for _, key := range []string{"ID", "VERSION_ID"} {
		if match := regexp.MustCompile(`(?m)^` + key + `="?([^"\n]*)`).FindStringSubmatch(Read("/etc/os-release")); match != nil {
			f.OS = strings.TrimSpace(f.OS + " " + match[1])
		}
	}
	if glibc, err := Host.Run(context.Background(), "getconf", "GNU_LIBC_VERSION"); err == nil {
		f.Glibc = strings.TrimPrefix(glibc, "glibc ")
	}
	f.Programs = slices.DeleteFunc([]string{AptGet, Dpkg, "/usr/bin/systemd-nspawn", "/usr/sbin/ip", "/usr/sbin/iptables"}, func(name string) bool { return !HasProgram(name) })
	f.Addresses, f.NoDefaultRoute = addresses()
	f.NoNameserver = !hasNameserver(Read("/etc/resolv.conf"))
	if f.Resolved {
		f.NoNameserver = !hasNameserver(Read(resolvedFile))
	}
	devices, _ := filepath.Glob("/sys/bus/pci/devices/*") // the pattern is well formed
	for _, device := range devices {
		f.PCI = append(f.PCI, strings.ReplaceAll(Read(device+"/vendor")+":"+Read(device+"/device"), "0x", ""))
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

// The programs that install packages.
const (
	AptGet = "/usr/bin/apt-get"
	Dpkg   = "/usr/bin/dpkg"
)

// HasProgram also looks outside /usr, for a system on which that is not merged.
func HasProgram(name string) bool { return Exists(name) || Exists(strings.TrimPrefix(name, "/usr")) }

// HasModule reports whether a kernel module is loaded. It also knows those that are built in and have no entry in /sys/module.
func HasModule(name string) bool {
	name = strings.ReplaceAll(name, "-", "_")
	return Exists("/sys/module/"+name) || slices.Contains(strings.Fields(Read("/proc/filesystems")), name) ||
		name == "br_netfilter" && Exists("/proc/sys/net/bridge") ||
		strings.Contains(strings.ReplaceAll(Read("/lib/modules/"+Read("/proc/sys/kernel/osrelease")+"/modules.builtin"), "-", "_"), "/"+name+".ko")
}
