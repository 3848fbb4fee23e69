package converge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

var slots = []system.Place{"kube1", "kube2"}

func machineOf(g *Generation) *goals.Goal {
	if g != nil {
		for i, goal := range g.Goals {
			if _, ok := goal.Spec.(*node.Machine); ok {
				return &g.Goals[i]
			}
		}
	}
	return nil
}

// makeOf returns a digest of what a slot is made from: its root and its programs. A change to
// those is an upgrade, and takes the other slot. Any other is made in place.
func makeOf(g *Generation) string {
	var parts []any
	for _, goal := range g.Goals {
		artifact, isArtifact := goal.Spec.(*node.Artifact)
		if _, isMachine := goal.Spec.(*node.Machine); isMachine || isArtifact && !artifact.OnHost {
			parts = append(parts, goal.Spec.Place(), g.Artifacts[gather.KeyOf(goal.Spec, g.Config.Sources)])
		}
	}
	encoded, _ := json.Marshal(parts) // it is plain data
	return string(store.DigestOf(encoded))
}

// PlaceOf returns where a generation's node runs, or would.
func (j *Journal) PlaceOf(g *Generation) system.Place { return (&Run{Journal: j}).chooseSlot(g) }

func (r *Run) holds(slot system.Place, g *Generation) bool {
	return machineOf(g) != nil && r.Journal.Slots[slot] == makeOf(g) && system.Exists(slot.Root()+"/usr")
}

// chooseSlot never builds over the generation that is known to work.
func (r *Run) chooseSlot(g *Generation) system.Place {
	if machineOf(g) == nil {
		return system.Host
	}
	if i := slices.IndexFunc(slots, func(slot system.Place) bool { return r.holds(slot, g) }); i >= 0 {
		return slots[i]
	}
	if r.holds(slots[0], r.Journal.Current) {
		return slots[1]
	}
	return slots[0]
}

func (r *Run) buildSlot(ctx context.Context) error {
	machine, slot := machineOf(r.Generation), r.place
	if r.rebuilt = machine != nil && !r.holds(slot, r.Generation); !r.rebuilt {
		return nil
	}
	if _, ours := r.Journal.Slots[slot]; !ours && !r.AssumeEmpty && !system.IsEmpty(slot.Root()) {
		return problem.New("%s is another tool's machine", slot.Root()).Hint("remove it, or set Runtime to \"host\"")
	}
	if err := r.ensureParents(slot.Root()); err != nil {
		return err
	}
	key := gather.KeyOf(machine.Spec, r.Config.Sources)
	r.forgetSlot(slot)
	r.Journal.Slots[slot] = ""
	err := r.do(ctx, node.Change{Action: "unpack", Thing: "machine " + string(slot) + " from " + key, Step: machine.Step, Root: true}, func() error {
		if err := errors.Join(emptySlot(ctx, slot), os.MkdirAll(slot.Root(), 0o755)); err != nil {
			return err
		}
		err := feed(func(w io.Writer) error { return Store.Copy(w, r.Artifacts[key][0].Blob) }, func(archive io.Reader) error {
			_, err := system.Host.Feed(ctx, archive, "tar", "--extract", "--directory", slot.Root(), "--numeric-owner", "--same-permissions", "--xattrs", "--xattrs-include=security.capability")
			return err
		})
		if err != nil {
			return err
		}
		_, err = system.Host.Run(ctx, "sync", "--file-system", slot.Root())
		return err
	})
	if err == nil {
		r.Journal.Slots[slot] = makeOf(r.Generation)
	}
	return err
}

// feed joins a writer to a reader, and returns the error of either.
func feed(write func(io.Writer) error, read func(io.Reader) error) error {
	out, in := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(in)
		in.CloseWithError(err)
		written <- err
	}()
	err := read(out)
	_, _ = io.Copy(io.Discard, out) // the writer checks a digest at the end; its error is below
	return cmp.Or(<-written, err)
}

// emptySlot stops the machine first, which a run that was cut off may have left running.
func emptySlot(ctx context.Context, slot system.Place) error {
	if system.IsEmpty(slot.Root()) {
		return nil
	}
	if _, err := system.Host.Run(ctx, "systemctl", "stop", machineUnit(slot)); err != nil {
		return err
	}
	return system.Empty(slot.Root())
}

func (r *Run) forgetSlot(slot system.Place) {
	maps.DeleteFunc(r.Journal.Paths, func(name string, _ Original) bool { return within(slot.Root(), name) })
	r.Journal.Units = slices.DeleteFunc(r.Journal.Units, func(u UnitRecord) bool { return u.Place == slot })
}

func (r *Run) removeSlots(ctx context.Context) error {
	for _, slot := range slices.Sorted(maps.Keys(r.Journal.Slots)) {
		r.Journal.Slots[slot] = ""
		r.forgetSlot(slot)
		err := r.do(ctx, node.Change{Action: "remove", Thing: "machine " + string(slot)}, func() error {
			if err := emptySlot(ctx, slot); err != nil {
				return err
			}
			_ = os.Remove(slot.Root()) // it may be a mount point
			return nil
		})
		if err != nil {
			return err
		}
		delete(r.Journal.Slots, slot)
		delete(r.Journal.Roots, slot)
	}
	return nil
}
