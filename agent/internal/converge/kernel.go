package converge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// meetKernel sees to the host's modules, sysctls and packages, in the goals' order.
func (r *Run) meetKernel(ctx context.Context) (err error) {
	for _, goal := range r.Goals {
		switch spec := goal.Spec.(type) {
		case *node.KernelModule:
			err = r.loadModule(ctx, spec.Name, goal.Step)
		case *node.Sysctl:
			err = r.setSysctl(ctx, spec, goal.Step)
		case *node.Package:
			err = r.installPackage(ctx, spec, goal.Step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) keep(thing string) {
	if !slices.Contains(r.Journal.Kept, thing) {
		r.Journal.Kept = append(r.Journal.Kept, thing)
	}
}

// hasModule also knows those that are built in and have no entry in /sys/module.
func hasModule(name string) bool {
	name = strings.ReplaceAll(name, "-", "_")
	return system.Exists("/sys/module/"+name) || slices.Contains(strings.Fields(system.Read("/proc/filesystems")), name) ||
		name == "br_netfilter" && system.Exists("/proc/sys/net/bridge") ||
		strings.Contains(strings.ReplaceAll(system.Read("/lib/modules/"+system.Read("/proc/sys/kernel/osrelease")+"/modules.builtin"), "-", "_"), "/"+name+".ko")
}

func (r *Run) loadModule(ctx context.Context, name, step string) error {
	if !r.Blind && hasModule(name) {
		return nil
	}
	r.keep("the module " + name + ", which stays loaded until a reboot")
	return r.do(ctx, Change{Action: "load", Thing: "module " + name, Step: step, Root: true}, func() error {
		_, err := system.Host.Run(ctx, "modprobe", name)
		return err
	})
}

// setSysctl reads first: where /proc/sys is read-only, a value that is right will do.
func (r *Run) setSysctl(ctx context.Context, spec *node.Sysctl, step string) error {
	now := func() string { return strings.Join(strings.Fields(system.Read(spec.Place())), " ") }
	if !r.Blind && now() == strings.Join(strings.Fields(spec.Value), " ") {
		return nil
	}
	if _, known := r.Journal.Sysctls[spec.Name]; !known && !r.Blind {
		r.Journal.Sysctls[spec.Name] = now()
	}
	return r.do(ctx, Change{Action: "set", Thing: "sysctl " + spec.Name + " = " + spec.Value, Step: step}, func() error {
		return os.WriteFile(spec.Place(), []byte(spec.Value+"\n"), 0)
	})
}

func (r *Run) restoreSysctls(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(r.Journal.Sysctls)) {
		if _, wanted := r.steps["the sysctl "+name]; wanted {
			continue
		}
		file, was := (&node.Sysctl{Name: name}).Place(), r.Journal.Sysctls[name]
		if was != "" && system.Exists(file) && strings.Join(strings.Fields(system.Read(file)), " ") != was {
			if err := r.do(ctx, Change{Action: "restore", Thing: "sysctl " + name + " = " + was}, func() error { return os.WriteFile(file, []byte(was+"\n"), 0) }); err != nil {
				return err
			}
		}
		delete(r.Journal.Sysctls, name)
	}
	return nil
}

// installPackage uses the .deb files if there are any, and a mirror only if the
// contents did not come from a bundle.
func (r *Run) installPackage(ctx context.Context, spec *node.Package, step string) error {
	kept := "the package " + spec.Name + ", and those that it needed"
	// A run that was killed may have left it unpacked, and not configured.
	cutOff := r.Journal.Unfinished && slices.Contains(r.Journal.Kept, kept) && !isInstalled(ctx, spec.Name)
	if !r.Blind && !cutOff && (system.Exists(spec.Provides) || system.Exists(strings.TrimPrefix(spec.Provides, "/usr"))) {
		return nil
	}
	files := r.Artifacts[gather.PackagesKey]
	_, online := r.Stamps[gather.PackagesKey]
	local := slices.ContainsFunc(files, func(f bundle.File) bool { return strings.HasPrefix(f.Name, spec.Name+"_") })
	if !local && !online && !r.Blind {
		return fmt.Errorf("%s: this machine lacks the package %s, and so does the bundle\nhint: install it, or put its .deb files in Sources.Packages and create the bundle again", step, spec.Name)
	}
	r.keep(kept)
	return r.do(ctx, Change{Action: "install", Thing: "package " + spec.Name, Step: step, Root: true}, func() error {
		if local {
			return installFiles(ctx, files)
		}
		if _, err := system.Host.Run(ctx, "apt-get", "update"); err != nil {
			return err
		}
		_, err := system.Host.Run(ctx, "apt-get", "install", "--yes", "--no-install-recommends", spec.Name)
		return err
	})
}

func isInstalled(ctx context.Context, name string) bool {
	state, _ := system.Host.Run(ctx, "dpkg-query", "--show", "--showformat=${db:Status-Status}", name) // it fails for one that it never knew
	return state == "installed"
}

// installFiles installs those that the host lacks, and replaces none.
func installFiles(ctx context.Context, files bundle.Artifact) error {
	dir, err := os.MkdirTemp(StateDir, "packages-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	words := []string{"dpkg", "--install"}
	for _, f := range files {
		if name, _, _ := strings.Cut(f.Name, "_"); isInstalled(ctx, name) {
			continue
		}
		file, err := os.Create(filepath.Join(dir, filepath.Base(f.Name)))
		if err != nil {
			return err
		}
		if err := errors.Join(Store.Copy(file, f.Blob), file.Close()); err != nil {
			return err
		}
		words = append(words, file.Name())
	}
	if _, err := system.Host.Run(ctx, words...); err != nil {
		return fmt.Errorf("%w\nhint: Sources.Packages must also have each package that it needs, and that this machine lacks", err)
	}
	return nil
}

// networkRemains lists what pods' networking leaves. Others' rules are mixed with
// it, so we change no firewall.
func networkRemains(ctx context.Context) (remains []string) {
	links, _ := net.Interfaces() // with none, there is nothing to say
	for _, link := range links {
		if regexp.MustCompile(`^(cni|flannel|cilium|cali|kube-|vxlan\.calico)`).MatchString(link.Name) {
			remains = append(remains, "the network interface "+link.Name+", until a reboot or `ip link delete`")
		}
	}
	rules, _ := system.Host.Run(ctx, "iptables-save") // without the program, we cannot tell
	if chains := regexp.MustCompile(`(?m)^:(KUBE|CNI)-`).FindAllString(rules, -1); chains != nil {
		remains = append(remains, fmt.Sprintf("%d iptables chains named KUBE-… or CNI-…, until a reboot", len(chains)))
	}
	return remains
}
