package converge

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// Run is one pass over the machine.
type Run struct {
	Journal *Journal

	// Dry changes nothing. AssumeEmpty also reads nothing, and plans for a machine with nothing installed.
	Dry, AssumeEmpty bool

	// Report is told of each change, once it is in the journal and before it is made.
	Report func(node.Change)

	// Plane has what a control plane needs beside its goal and its record.
	Plane kubeadm.Machine

	// NodeIsGone says that a reset has deleted the Node.
	NodeIsGone bool

	*wanted
	planeSteps []kubeadm.Step
	changes    []node.Change
	rebuilt    bool            // the node's slot is new, or would be
	restarted  map[string]bool // the units that this run has started
}

// Converge meets a generation's goals, and returns the changes. With nil, it puts
// back all that was ever changed. A dry run changes its Journal, but not the file.
func (r *Run) Converge(ctx context.Context, g *Generation) (_ []node.Change, err error) {
	r.changes, r.restarted = nil, map[string]bool{}
	if r.wanted, err = compile(g, r.chooseSlot(g)); err != nil {
		return nil, err
	}
	r.addPreloaded()
	for _, stage := range []func(context.Context) error{
		r.planControlPlane,
		r.checkLinks,
		r.checkVolumes,
		r.announceChecksums,
		r.meetKernel,
		r.buildSlot,
		r.writePaths, // into the other slot, so that the old one serves until the new one is ready
		r.stopUnits,
		r.removeControlPlane,
		r.moveVolumes,
		r.restorePaths,
		r.restoreSysctls,
		r.startUnits,
	} {
		if err := stage(ctx); err != nil {
			return r.changes, err
		}
	}
	if !r.Dry {
		err = r.Journal.Save()
	}
	return r.changes, err
}

// Place returns where the node of the last generation that was converged runs.
func (r *Run) Place() system.Place { return r.place }

// do makes a change. The caller has put in the journal what undoing it takes.
func (r *Run) do(ctx context.Context, change node.Change, work func() error) error {
	if r.changes = append(r.changes, change); r.Dry {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	r.Journal.Unfinished = true
	if err := r.Journal.Save(); err != nil {
		return err
	}
	r.Report(change)
	if err := work(); err != nil {
		return fmt.Errorf("%s %s: %w", change.Action, change.Thing, err)
	}
	return nil
}

// Reset puts everything back, removes the journal, and returns what remains.
func (r *Run) Reset(ctx context.Context) (changes []node.Change, remains []string, err error) {
	if _, err := r.Converge(ctx, nil); err != nil {
		return r.changes, nil, err
	}
	if err := r.removeSlots(ctx); err != nil {
		return r.changes, nil, err
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.Journal.Paths))) {
		if r.Journal.Paths[name].Kind == "" && system.Exists(name) && !r.Dry && os.Remove(name) != nil {
			remains = append(remains, "the folder "+name+", which holds files that we did not make")
		}
	}
	for _, kept := range r.Journal.Kept {
		remains = append(remains, kept.String())
	}
	if !system.IsEmpty(kubeadm.SnapshotsDir) {
		remains = append(remains, "the snapshots in "+kubeadm.SnapshotsDir+", which hold the cluster's keys and Secrets")
	}
	remains = append(remains, system.NetworkRemains(ctx)...)
	if r.Dry {
		return r.changes, remains, nil
	}
	// The journal goes first: without it, what is left here is only litter.
	if err := os.Remove(journalFile); err != nil {
		return r.changes, remains, err
	}
	return r.changes, remains, RemoveState()
}

// RemoveState removes the agent's folder, for a machine that has no journal.
func RemoveState() error {
	if err := system.Empty(StateDir); err != nil {
		return err
	}
	_ = os.Remove(StateDir) // it may be a mount point, or not be there
	return nil
}

// Exists reports whether the agent has changed this machine.
func Exists() bool { return system.Exists(journalFile) }
