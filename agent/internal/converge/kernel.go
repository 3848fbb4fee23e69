package converge

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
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

func (r *Run) keep(thing Kept) {
	if !slices.Contains(r.Journal.Kept, thing) {
		r.Journal.Kept = append(r.Journal.Kept, thing)
	}
}

func (r *Run) loadModule(ctx context.Context, name, step string) error {
	if !r.AssumeEmpty && system.HasModule(name) {
		return nil
	}
	r.keep(Kept{keptModule, name})
	return r.do(ctx, node.Change{Action: "load", Thing: "module " + name, Step: step, Root: true}, func() error {
		_, err := system.Host.Run(ctx, "modprobe", name)
		return err
	})
}

// setSysctl reads first: where /proc/sys is read-only, a value that is right will do.
func (r *Run) setSysctl(ctx context.Context, spec *node.Sysctl, step string) error {
	now := func() string { return strings.Join(strings.Fields(system.Read(spec.Place())), " ") }
	if !r.AssumeEmpty && now() == strings.Join(strings.Fields(spec.Value), " ") {
		return nil
	}
	if _, known := r.Journal.Sysctls[spec.Name]; !known && !r.AssumeEmpty {
		r.Journal.Sysctls[spec.Name] = now()
	}
	return r.do(ctx, node.Change{Action: "set", Thing: "sysctl " + spec.Name + " = " + spec.Value, Step: step}, func() error {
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
			if err := r.do(ctx, node.Change{Action: "restore", Thing: "sysctl " + name + " = " + was}, func() error { return os.WriteFile(file, []byte(was+"\n"), 0) }); err != nil {
				return err
			}
		}
		delete(r.Journal.Sysctls, name)
	}
	return nil
}
