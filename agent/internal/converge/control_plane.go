package converge

import (
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// ControlPlane returns this machine's control plane, with the given goal. With nil, it has the recorded goal.
func (r *Run) ControlPlane(goal *node.ControlPlane) *kubeadm.Machine {
	m := r.Plane
	if m.Goal, m.Record = goal, r.Journal.ControlPlane; goal == nil && m.Record != nil {
		m.Goal = m.Record.Goal
	}
	m.Save = func(record *kubeadm.Record) error {
		r.Journal.ControlPlane = record
		return r.Journal.Save()
	}
	return &m
}

// planControlPlane comes first, so that what it refuses has changed nothing.
func (r *Run) planControlPlane(context.Context) (err error) {
	goal, record := r.Generation.ControlPlane(), r.Journal.ControlPlane
	switch r.planeSteps = nil; {
	case goal == nil && record != nil && len(r.Goals) > 0:
		return problem.New("this machine is a control plane, and the config has no ControlPlane").Hint("add it; to make the machine a worker, run `bulkhead node reset` first")
	case goal == nil && record != nil && !record.Left:
		return problem.New("this machine has not left etcd").Hint("run `bulkhead node reset`")
	case goal == nil:
		return nil
	case r.place != system.Host:
		return problem.New("a control plane cannot run in a machine").Hint("remove the Machine goal")
	case record == nil && r.Journal.Current != nil:
		return problem.New("this machine is a worker, and the config makes it a control plane").Hint("drain it, and run `bulkhead node reset` first")
	}
	m := r.ControlPlane(goal)
	if r.Config.CNI.AddOn == node.BuiltInNetwork {
		m.NodeCIDR = r.Config.CNI.NodeCIDR
	}
	r.planeSteps, err = m.Steps(r.AssumeEmpty)
	return err
}

// Upgrades reports whether the last generation that was converged has kubeadm upgrade the control plane.
func (r *Run) Upgrades() bool {
	return slices.ContainsFunc(r.planeSteps, func(s kubeadm.Step) bool { return s.Upgrades })
}

// waitsForUpgrade reports whether a path is the kubelet's, which must never be newer than its API server, even after a crash.
func (r *Run) waitsForUpgrade(p *wantedPath) bool {
	return r.Upgrades() && slices.ContainsFunc(r.units, func(u *wantedUnit) bool { return u.name == KubeletUnit && u.watches(p.name) })
}

func (r *Run) meetControlPlane(ctx context.Context, step string) error {
	record := r.Journal.ControlPlane
	starts := record == nil || !record.Member
	if starts { // kubeadm starts the kubelet
		r.recordUnit(UnitRecord{Name: KubeletUnit})
	} else if r.planeSteps != nil && !r.Dry {
		_, _ = system.Host.Run(ctx, "systemctl", "start", KubeletUnit) // one that cannot start is for the steps to mend
	}
	if err := r.doSteps(ctx, r.planeSteps, step); err != nil {
		return err
	}
	if record == nil {
		r.restarted[KubeletUnit] = true
		delete(r.Journal.Stale, KubeletUnit)
	}
	for _, p := range r.paths {
		if r.waitsForUpgrade(p) {
			if err := r.writePath(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) doSteps(ctx context.Context, steps []kubeadm.Step, askedBy string) error {
	for _, s := range steps {
		s.Step, s.Root = askedBy, askedBy != ""
		if err := r.do(ctx, s.Change, func() error { return s.Do(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// Leave takes a control plane out of etcd, which must come before [Run.Reset]. With destroy, it may be the last member.
func (r *Run) Leave(ctx context.Context, destroy bool) ([]node.Change, error) {
	if r.Journal.ControlPlane == nil {
		return nil, nil
	}
	steps, err := r.ControlPlane(nil).LeaveSteps(ctx, destroy)
	if err == nil {
		err = r.doSteps(ctx, steps, "")
	}
	if r.Journal.ControlPlane.Left = err == nil; err == nil && !r.Dry {
		err = r.Journal.Save()
	}
	return r.changes, err
}

// removeControlPlane is part of a reset, once the kubelet and the Pods have stopped.
func (r *Run) removeControlPlane(ctx context.Context) error {
	if r.Journal.ControlPlane == nil || len(r.Goals) > 0 {
		return nil
	}
	if m := r.ControlPlane(nil); m.HasNodeElsewhere(ctx) {
		if err := r.do(ctx, node.Change{Action: "delete", Thing: "Node " + m.Goal.NodeName}, func() error { return m.DeleteNode(ctx) }); err != nil {
			return err
		}
		r.NodeIsGone = true
	}
	return r.do(ctx, node.Change{Action: "remove", Thing: "kubeadm's keys, manifests and kubeconfigs, and etcd's data"}, kubeadm.RemoveFiles)
}
