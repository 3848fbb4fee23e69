package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// A hostPath volume is a path in the machine, so what Pods write there must follow the node from
// one slot to the other. After a drain no Pod is left to name those paths. So everything moves, except what
// the root's archive, a goal or the machine's own boot has put there.

// rootOf returns the archive that a generation's machine is unpacked from, or nothing.
func rootOf(g *Generation) store.Blob {
	if machine := machineOf(g); machine != nil {
		if root := g.Artifacts[gather.KeyOf(machine.Spec, g.Config.Sources)]; len(root) > 0 {
			return root[0].Blob
		}
	}
	return store.Blob{}
}

// rootOfSlot returns the archive of a slot that may hold what Pods wrote, or nothing.
func (r *Run) rootOfSlot(slot system.Place) store.Blob {
	j := r.Journal
	if root, recorded := j.Roots[slot]; recorded || j.Slots[slot] == "" {
		return root
	} else if r.holds(slot, j.Previous) {
		return rootOf(j.Previous)
	}
	return rootOf(j.Current)
}

// slotsLeft returns the slots that the node has run in and is leaving.
func (r *Run) slotsLeft() []system.Place {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Journal.Slots)), func(slot system.Place) bool {
		root, recorded := r.Journal.Roots[slot]
		return len(r.Goals) == 0 || slot == r.place || root.Digest == "" && (recorded || !r.holds(slot, r.Journal.Current))
	})
}

// checkVolumes refuses, before any change, what would lose the files that Pods wrote.
func (r *Run) checkVolumes(context.Context) error {
	if r.place != system.Host && r.Journal.Slots[r.place] != "" && !r.holds(r.place, r.Generation) {
		written, err := r.findWritten(r.place, r.rootOfSlot(r.place), nil)
		if names := namesWithData(r.place, written, func(writtenPath) bool { return true }); err != nil || names != "" {
			return cmp.Or[error](err, problem.New("the machine %s is to be replaced, and holds what Pods wrote to hostPath volumes: %s", r.place, names).
				Hint("after a run that was cut off, `bulkhead node rollback` moves them back; or else move or delete them"))
		}
	}
	for _, slot := range r.slotsLeft() {
		written, err := r.planMoves(slot)
		if err != nil {
			return err
		}
		if names := namesWithData(slot, written, func(w writtenPath) bool { return r.place == system.Host }); names != "" {
			return problem.New("the node would leave the machine %s, and with it what Pods wrote to hostPath volumes: %s", slot, names).Hint("drain the Node, and move them to the same paths on the host, or delete them")
		}
		if names := namesWithData(slot, written, func(w writtenPath) bool { return w.blocked }); names != "" {
			return problem.New("what Pods wrote to hostPath volumes cannot move to the machine %s, which has files of its own there, or is a mount: %s", r.place, names).Hint("drain the Node, and move or delete them")
		}
	}
	return nil
}

func namesWithData(slot system.Place, written []writtenPath, wanted func(writtenPath) bool) string {
	var names []string
	for _, w := range written {
		if name := slot.Root() + w.name; wanted(w) && holdsData(name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// planMoves returns what has to move from a slot to the node's.
func (r *Run) planMoves(from system.Place) ([]writtenPath, error) {
	arrival, err := listRoot(rootOf(r.Generation))
	if err != nil {
		return nil, err
	}
	for _, p := range r.paths {
		if p.place == r.place && p.download == "" {
			arrival.add(p.name, rootEntry{isFolder: p.Kind == kindFolder, size: -1})
		}
	}
	return r.findWritten(from, r.rootOfSlot(from), arrival)
}

// moveVolumes runs once the old machine has stopped, and before the new one starts.
func (r *Run) moveVolumes(ctx context.Context) error {
	left := r.slotsLeft()
	if r.place != system.Host {
		r.Journal.Roots[r.place] = rootOf(r.Generation)
	}
	for _, slot := range left {
		written, err := r.planMoves(slot)
		if err != nil {
			return err
		}
		for _, w := range written {
			move := func() error { return moveBetween(ctx, slot, r.place, w) }
			switch {
			case r.place == system.Host:
			case holdsData(slot.Root() + w.name):
				err = r.do(ctx, node.Change{Action: "move", Thing: fmt.Sprintf("%s from machine %s to %s", w.name, slot, r.place)}, move)
			case !r.Dry && !w.blocked: // such as a folder that a volume of type Directory needs
				err = move()
			}
			if err != nil {
				return err
			}
		}
		r.Journal.Roots[slot] = store.Blob{}
	}
	return nil
}

// The suffixes of the paths that a move sets aside.
const (
	oldSuffix   = ".bulkhead-old"   // an earlier copy, which was found where the path arrives
	movedSuffix = ".bulkhead-moved" // what has been copied to another file system, and is being deleted
)

func moveBetween(ctx context.Context, from, to system.Place, w writtenPath) error {
	source := from.Root() + w.name
	dir, err := securejoin.SecureJoin(to.Root(), path.Dir(w.name))
	if err != nil {
		return err
	}
	destination := path.Join(dir, path.Base(w.name))
	if _, err := os.Lstat(destination); err == nil && !w.replaces {
		if !holdsData(source) {
			return nil
		} else if err := setAside(destination); err != nil {
			return err
		}
	}
	if err := copyFolders(path.Dir(source), dir); err != nil {
		return err
	}
	if err = os.Rename(source, destination); errors.Is(err, syscall.EXDEV) {
		err = moveAcross(ctx, source, destination)
	}
	return errors.Join(err, syncFolder(destination), syncFolder(source))
}

// setAside frees a name, and deletes no data.
func setAside(name string) error {
	if !holdsData(name) {
		return os.RemoveAll(name)
	}
	aside := name + oldSuffix
	for _, err := os.Lstat(aside); err == nil; _, err = os.Lstat(aside) {
		aside += oldSuffix
	}
	return os.Rename(name, aside)
}

// copyFolders makes a folder and those above it, with the owners and modes of their counterparts.
func copyFolders(like, dir string) error {
	if system.Exists(dir) {
		return nil
	}
	original, err := observe(like, store.Measure)
	if err == nil {
		err = copyFolders(path.Dir(like), path.Dir(dir))
	}
	if err != nil {
		return err
	}
	return put(dir, original, nil)
}

// moveAcross moves between file systems. It deletes the source only once the whole copy is in place.
func moveAcross(ctx context.Context, source, destination string) error {
	if err := errors.Join(os.RemoveAll(destination+newSuffix), os.RemoveAll(source+movedSuffix)); err != nil {
		return err
	}
	for _, command := range [][]string{{"cp", "--archive", "--", source, destination + newSuffix}, {"sync", "--file-system", path.Dir(destination)}} {
		if _, err := system.Host.Run(ctx, command...); err != nil {
			return err
		}
	}
	for _, names := range [][2]string{{destination + newSuffix, destination}, {source, source + movedSuffix}} {
		if err := errors.Join(os.Rename(names[0], names[1]), syncFolder(names[1])); err != nil {
			return err
		}
	}
	return os.RemoveAll(source + movedSuffix)
}
