package converge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// The units that the agent knows by name.
const (
	KubeletUnit    = "kubelet.service"
	containerdUnit = "containerd.service"
)

func (r *Run) wantsUnit(u UnitRecord) bool {
	_, wanted := r.steps["the unit "+unitKey(u.Place, u.Name)]
	return wanted
}

func unitThing(place system.Place, name string) string {
	if place == system.Host {
		return "unit " + name
	}
	return "unit " + name + " in " + string(place)
}

// holdsPods reports whether the Pods end when a unit is stopped.
func holdsPods(unit string) bool { return unit == containerdUnit || isMachine(unit) }

func isMachine(unit string) bool {
	return slices.ContainsFunc(slots, func(slot system.Place) bool { return machineUnit(slot) == unit })
}

// changesMinor reports whether the kubelet's minor version changes, which Kubernetes supports only on a drained Node.
func (r *Run) changesMinor() bool {
	minor := func(g *Generation) string { return semver.MajorMinor("v" + g.Config.Cluster.Version) }
	return r.Journal.Current != nil && minor(r.Journal.Current) != minor(r.Generation)
}

// stopUnits stops the units that no goal wants, last first. A machine's units stop with the machine.
func (r *Run) stopUnits(ctx context.Context) error {
	for _, u := range slices.Backward(r.Journal.Units) {
		if r.wantsUnit(u) || u.Place != system.Host && u.Place != r.place {
			continue
		}
		state, _ := u.Place.Run(ctx, "systemctl", "is-active", u.Name) // it fails for all but one state
		if state == "" || state == "inactive" && u.Name != containerdUnit {
			continue
		}
		err := r.do(ctx, node.Change{Action: "stop", Thing: unitThing(u.Place, u.Name), RestartsPods: len(r.Goals) > 0 && holdsPods(u.Name) && state == "active"}, func() error {
			if u.Name == containerdUnit {
				if err := stopPods(ctx, u.Place); err != nil {
					return err
				}
			}
			_, err := u.Place.Run(ctx, "systemctl", "stop", u.Name)
			if u.Name == containerdUnit { // containerd 2 keeps a sandbox's shim after its last task
				_, _ = u.Place.Run(ctx, "systemctl", "kill", "--signal=SIGKILL", u.Name) // it fails if none is left
			}
			_, _ = u.Place.Run(ctx, "systemctl", "reset-failed", u.Name) // it fails if there is nothing to reset
			if err != nil && !u.Place.IsActive(ctx, u.Name) {
				return nil // its file is gone already
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// stopPods ends Kubernetes' containers, which outlive containerd, and their networks.
func stopPods(ctx context.Context, place system.Place) error {
	bundles, _ := filepath.Glob("/run/containerd/io.containerd.runtime.v2.task/k8s.io/*/config.json") // the pattern is well formed
	if place != system.Host || bundles == nil {
		return nil
	}
	var networks []string
	for _, name := range bundles {
		var spec struct {
			Linux struct{ Namespaces []struct{ Path string } }
		}
		_ = json.Unmarshal([]byte(system.Read(name)), &spec) // one that has just ended has none
		for _, namespace := range spec.Linux.Namespaces {
			if strings.Contains(namespace.Path, "/netns/cni-") {
				networks = append(networks, namespace.Path)
			}
		}
	}
	if _, err := place.Run(ctx, "systemctl", "start", containerdUnit); err != nil {
		return err
	}
	err := endTasks(ctx, place, "")
	for _, network := range networks {
		if err == nil && system.Unmount(network) == nil {
			err = os.RemoveAll(network) // containerd may have been faster
		}
	}
	return err
}

// endTasks ends the containers whose names have a prefix.
func endTasks(ctx context.Context, place system.Place, prefix string) error {
	return system.Await(ctx, 30*time.Second, func() error {
		left, err := place.Ctr(ctx, nil, "tasks", "list", "--quiet")
		if err != nil {
			return system.Final.Wrap(err)
		}
		for task := range strings.FieldsSeq(left) {
			if strings.HasPrefix(task, prefix) {
				// Not delete --force, which waits for ever if runc finds no process in the task's cgroup.
				_, _ = place.Ctr(ctx, nil, "tasks", "kill", "--signal=SIGKILL", task) // the next listing shows what came of both
				_, _ = place.Ctr(ctx, nil, "tasks", "delete", task)
				err = fmt.Errorf("the container %s does not end", task)
			}
		}
		return err
	})
}

func (r *Run) reload(ctx context.Context, place system.Place) error {
	if r.Dry || !r.Journal.Reload[place] {
		return nil
	}
	if _, err := place.Run(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	delete(r.Journal.Reload, place)
	return nil
}

func (r *Run) startUnits(ctx context.Context) error {
	if err := r.reload(ctx, system.Host); err != nil {
		return err
	}
	if err := r.giveBackUnits(ctx); err != nil {
		return err
	}
	images := &images{Run: r}
	for _, u := range r.units {
		var err error
		switch u.Spec.(type) {
		case *node.Image:
			err = images.load(ctx, u)
		case *node.ControlPlane:
			err = r.meetControlPlane(ctx, u.Step)
		default:
			err = r.startUnit(ctx, u)
		}
		if err != nil {
			return err
		}
	}
	return images.unpinOthers(ctx)
}

// giveBackUnits restarts the units that were running before we replaced them.
func (r *Run) giveBackUnits(ctx context.Context) error {
	for _, u := range slices.Clone(r.Journal.Units) {
		if r.wantsUnit(u) || u.Place != system.Host && u.Place != r.place {
			continue
		}
		if u.WasActive && u.Place == system.Host {
			if err := r.do(ctx, node.Change{Action: "start", Thing: unitThing(u.Place, u.Name) + ", as it was"}, func() error {
				_, err := u.Place.Run(ctx, "systemctl", "start", u.Name)
				return err
			}); err != nil {
				return err
			}
		}
		r.Journal.Units = slices.DeleteFunc(r.Journal.Units, func(other UnitRecord) bool { return other == u })
		delete(r.Journal.Stale, unitKey(u.Place, u.Name))
	}
	return nil
}

func (r *Run) recordUnit(u UnitRecord) {
	if !slices.ContainsFunc(r.Journal.Units, func(known UnitRecord) bool { return known.Place == u.Place && known.Name == u.Name }) {
		r.Journal.Units = append(r.Journal.Units, u)
	}
}

func (r *Run) startUnit(ctx context.Context, u *wantedUnit) error {
	key := unitKey(u.place, u.name)
	// A machine that has just booted has read its files, and started its units.
	booted := u.place != system.Host && r.restarted[machineUnit(u.place)]
	if booted {
		delete(r.Journal.Stale, key)
		delete(r.Journal.Reload, u.place)
	}
	active := !r.assumesEmpty(u.place) && (!booted || !r.Dry) && u.place.IsActive(ctx, u.name)
	r.recordUnit(UnitRecord{u.place, u.name, active && !booted})
	if err := r.reload(ctx, u.place); err != nil {
		return err
	}
	if (active || r.restarted[key]) && !r.Journal.Stale[key] {
		return nil
	}
	change := node.Change{Action: "start", Thing: unitThing(u.place, u.name), Step: u.Step}
	if active {
		change.Action, change.RestartsPods = "restart", isMachine(u.name) || u.name == KubeletUnit && r.changesMinor()
	}
	r.restarted[key] = true
	err := r.do(ctx, change, func() error {
		_, _ = u.place.Run(ctx, "systemctl", "reset-failed", u.name) // it fails if there is nothing to reset
		if _, err := u.place.Run(ctx, "systemctl", "restart", u.name); err != nil {
			return errors.New(strings.SplitN(err.Error(), "\n", 2)[0] + LastWords(ctx, u.place, u.name))
		}
		if u.name == machineUnit(r.place) {
			return awaitBoot(ctx, r.place)
		}
		return nil
	})
	if err == nil {
		delete(r.Journal.Stale, key)
	}
	return err
}

func awaitBoot(ctx context.Context, slot system.Place) error {
	return system.Await(ctx, 3*time.Minute, func() error {
		state, err := slot.Run(ctx, "systemctl", "is-system-running")
		if state == "degraded" { // a unit of the image's has failed, and ours are checked next
			return nil
		}
		return err
	})
}

// LastWords returns the end of a unit's log, as further lines of an error.
func LastWords(ctx context.Context, place system.Place, unit string) (words string) {
	log, _ := place.Run(ctx, "journalctl", "--unit", unit, "--lines=8", "--output=cat", "--no-pager") // with no log, there are none
	for line := range strings.Lines(log) {
		words += fmt.Sprintf("\n  %.300s", system.WithoutSecrets(strings.TrimSpace(line)))
	}
	return words
}
