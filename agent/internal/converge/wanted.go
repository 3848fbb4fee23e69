package converge

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/bundle"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// wanted is a generation's goals, expanded into paths and units.
type wanted struct {
	*Generation
	place system.Place // the node's
	paths []*wantedPath
	units []*wantedUnit

	steps     map[string]string // by thing
	conflicts []error
}

type wantedPath struct {
	Node
	place system.Place
	name  string
	step  string

	text     *string // the contents, if they can be shown; or else they are in the store
	secret   bool    // the credential
	download string  // the source, if it has not been fetched
	data     bool
}

// wantedUnit is a unit, an image or the control plane, since all three are started in one sequence.
type wantedUnit struct {
	goals.Goal
	place     system.Place
	name      string
	restartOn []string
	parts     bundle.Artifact // of an image
}

func (u *wantedUnit) lateness() int {
	if _, isControlPlane := u.Spec.(*node.ControlPlane); isControlPlane {
		return 1
	} else if u.name == KubeletUnit {
		return 2
	}
	return 0
}

func (u *wantedUnit) watches(name string) bool {
	return slices.ContainsFunc(u.restartOn, func(watched string) bool { return within(watched, name) })
}

func unitKey(place system.Place, name string) string { return path.Join(string(place), name) }

// compile expands the goals, and refuses two goals for the same thing. g may be nil.
func compile(g *Generation, place system.Place) (*wanted, error) {
	w := &wanted{Generation: cmp.Or(g, &Generation{}), place: place, steps: map[string]string{}}
	var sysctls, modules string
	for _, goal := range w.Goals {
		switch spec := goal.Spec.(type) {
		case *node.Sysctl:
			w.claim("the sysctl "+spec.Name, goal.Step)
			sysctls += spec.Name + " = " + spec.Value + "\n"
		case *node.KernelModule:
			w.claim("the module "+spec.Name, goal.Step)
			modules += spec.Name + "\n"
		case *node.Package:
			w.claim("the package "+spec.Name, goal.Step)
		case *node.Image:
			w.claim("the image "+ImageName(spec.Reference), goal.Step)
			w.units = append(w.units, &wantedUnit{Goal: goal, place: place, parts: w.Artifacts[gather.KeyOf(spec, w.Config.Sources)]})
		case *node.ControlPlane:
			w.claim("the control plane", goal.Step)
			w.units = append(w.units, &wantedUnit{Goal: goal})
		case *node.Unit:
			w.addUnit(goal, spec)
		case *node.Machine:
			w.claim("the machine", goal.Step)
			w.addMachine(goal, spec)
		default:
			w.addPaths(goal)
		}
	}
	if g.ControlPlane() != nil { // kubeadm needs the images, and the kubelet's version follows the control plane's
		slices.SortStableFunc(w.units, func(a, b *wantedUnit) int { return a.lateness() - b.lateness() })
	}
	const step = "the agent, so that a reboot keeps them"
	if modules != "" {
		w.addText(system.Host, "/etc/modules-load.d/bulkhead.conf", modules, step, 0o644)
	}
	if sysctls != "" {
		w.addText(system.Host, "/etc/sysctl.d/99-zz-bulkhead.conf", sysctls, step, 0o644)
	}
	w.checkNesting()
	return w, errors.Join(w.conflicts...)
}

func (w *wanted) claim(thing, step string) bool {
	earlier, taken := w.steps[thing]
	if taken {
		w.conflicts = append(w.conflicts, problem.New("there are two goals for %s: from %s and from %s", thing, earlier, step).Hint("remove one, or patch the first in place of adding the second"))
	}
	w.steps[thing] = step
	return !taken
}

func (w *wanted) placeOf(onHost bool) system.Place {
	if onHost {
		return system.Host
	}
	return w.place
}

func (w *wanted) add(p *wantedPath) {
	if p.download != "" || w.claim(p.place.Root()+p.name, p.step) {
		w.paths = append(w.paths, p)
	}
}

func (w *wanted) addText(place system.Place, name, text, step string, mode fs.FileMode) {
	contents := store.Blob{Digest: store.DigestOf([]byte(text)), Size: int64(len(text))}
	w.add(&wantedPath{Node: Node{Kind: kindFile, Mode: mode, Contents: contents}, place: place, name: name, step: step, text: &text})
}

func modeOf(written string, otherwise fs.FileMode) fs.FileMode {
	if mode, err := strconv.ParseUint(written, 8, 9); err == nil {
		return fs.FileMode(mode)
	}
	return otherwise
}

func (w *wanted) addPaths(goal goals.Goal) {
	switch spec := goal.Spec.(type) {
	case *node.File:
		if !spec.Credential {
			w.addText(w.placeOf(spec.OnHost), spec.Path, spec.Content, goal.Step, modeOf(spec.Mode, 0o644))
			return
		}
		w.add(&wantedPath{Node: Node{Kind: kindFile, Mode: 0o600, Contents: w.Credential}, place: w.placeOf(spec.OnHost), name: spec.Path, step: goal.Step, secret: true})
	case *node.Directory:
		w.add(&wantedPath{Node: Node{Kind: kindFolder, Mode: modeOf(spec.Mode, 0o755)}, place: w.placeOf(spec.OnHost || spec.Data), name: spec.Path, step: goal.Step, data: spec.Data})
	case *node.Symlink:
		w.add(&wantedPath{Node: Node{Kind: kindLink, Target: spec.Target}, place: w.placeOf(spec.OnHost), name: spec.Path, step: goal.Step})
	case *node.Artifact:
		files, known := w.Artifacts[gather.KeyOf(spec, w.Config.Sources)]
		if !known {
			w.add(&wantedPath{place: w.placeOf(spec.OnHost), name: spec.Path, step: goal.Step, download: spec.Source})
		}
		for _, file := range files {
			n := Node{Kind: kindFile, Mode: 0o644, Contents: file.Blob}
			if file.Executable {
				n.Mode = 0o755
			}
			w.add(&wantedPath{Node: n, place: w.placeOf(spec.OnHost), name: path.Join(spec.Path, file.Name), step: goal.Step})
		}
	}
}

func (w *wanted) addUnit(goal goals.Goal, spec *node.Unit) {
	place, file := w.placeOf(spec.OnHost), spec.Place()
	if !w.claim("the unit "+unitKey(place, spec.Name), goal.Step) {
		return
	}
	installed := file
	if spec.Content != "" {
		w.addText(place, file, spec.Content, goal.Step, 0o644)
	} else if template, _, isInstance := strings.Cut(spec.Name, "@"); isInstance {
		installed = "/usr/lib/systemd/system/" + template + "@" + path.Ext(spec.Name)
	} else {
		installed = "/usr/lib/systemd/system/" + spec.Name
	}
	w.add(&wantedPath{Node: Node{Kind: kindLink, Target: installed}, place: place, name: node.UnitDir + "/multi-user.target.wants/" + spec.Name, step: goal.Step})
	w.units = append(w.units, &wantedUnit{Goal: goal, place: place, name: spec.Name, restartOn: append([]string{file, file + ".d"}, spec.RestartOn...)})
}

// addMachine makes the machine a unit of the host's, with the data folders bound in.
func (w *wanted) addMachine(goal goals.Goal, spec *node.Machine) {
	settings := spec.Settings + "\n[Files]\n"
	for _, other := range w.Goals {
		if dir, ok := other.Spec.(*node.Directory); ok && dir.Data && !dir.OnHost {
			settings += "Bind=" + dir.Path + "\n"
		}
	}
	file, unit := "/etc/systemd/nspawn/"+string(w.place)+".nspawn", machineUnit(w.place)
	w.addText(system.Host, file, settings, goal.Step, 0o644)
	w.addText(system.Host, node.UnitDir+"/"+unit+".d/bulkhead.conf", spec.Service, goal.Step, 0o644)
	before := w.units // which are in the machine, or may as well wait for it
	w.units = nil
	w.addUnit(goal, &node.Unit{Name: unit, OnHost: true, RestartOn: []string{file}})
	w.units = append(w.units, before...)
}

func machineUnit(slot system.Place) string { return "systemd-nspawn@" + string(slot) + ".service" }

// checkNesting refuses a path beneath a link, which would get round a write grant,
// or beneath a file; and any in the agent's own folder.
func (w *wanted) checkNesting() {
	byName := map[string]*wantedPath{}
	for _, p := range w.paths {
		byName[p.place.Root()+p.name] = p
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		p := byName[name]
		if within(StateDir, name) || p.data && within(name, StateDir) {
			w.conflicts = append(w.conflicts, fmt.Errorf("%s: %s is the agent's own", p.step, StateDir))
		}
		for dir := path.Dir(p.name); dir != "/"; dir = path.Dir(dir) {
			above, data := byName[p.place.Root()+dir], byName[dir]
			if above != nil && above.Kind != kindFolder && above.download == "" {
				w.conflicts = append(w.conflicts, fmt.Errorf("%s from %s lies under the %s %s from %s", p.name, p.step, above.Kind, dir, above.step))
			} else if data != nil && data.data && p.place != system.Host {
				w.conflicts = append(w.conflicts, problem.New("%s from %s lies under the data folder %s, which is the host's", p.name, p.step, dir).Hint("set onHost"))
			}
		}
	}
}

func within(dir, name string) bool { return strings.HasPrefix(name+"/", dir+"/") }
