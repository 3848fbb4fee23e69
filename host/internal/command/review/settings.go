package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Setting is a grant or a pin that changed. A value is empty where it is not set.
type Setting struct {
	Of     string `json:"of"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// settings maps the name of each grant or pin to its value.
type settings map[string]string

func (s settings) add(of string, values ...string) {
	all := append(strings.Split(s[of], ", "), values...)
	s[of] = strings.Join(slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(v string) bool { return v == "" }), ", ")
}

func compareSettings(before, after settings) []Setting {
	changed, all := []Setting{}, maps.Clone(before)
	maps.Copy(all, after)
	for _, of := range slices.Sorted(maps.Keys(all)) {
		if before[of] != after[of] {
			changed = append(changed, Setting{of, before[of], after[of]})
		}
	}
	return changed
}

func stated[T comparable](value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprint(value)
}

// grantsOf lists what the pipelines' plugins may do, and where their objects go. It groups by plugin,
// so that adding or moving a step does not seem to change the others.
func grantsOf(side *source.Source, pipelines []string) settings {
	s := settings{}
	if side == nil {
		return s
	}
	for name, entry := range side.Manifest.Plugins {
		of := "plugin " + name + ": "
		s[of+"source"], s[of+"key"] = address.Show(entry.Source), strings.Join(entry.Keys, ", ")
		s[of+"memory"], s[of+"timeout"], s[of+"output"] = stated(entry.Limits.Memory), stated(entry.Limits.Timeout), stated(entry.Limits.Output)
	}
	for _, name := range pipelines {
		p, err := side.Choose(name)
		if err != nil { // it is not on this side, or its render will say why
			continue
		}
		of := "pipeline " + name + ": "
		s[of+"decrypt"], s[of+"context"], s[of+"cluster"] = stated(p.Decrypt), p.Context, p.Cluster
		s[of+"namespace"], s[of+"applyset"] = p.Namespace, p.ApplySet
		for _, step := range p.Steps {
			step, _ = step.Fill(p) // the render reports it
			for key, granted := range map[string][]string{"read": step.Read, "fetch": step.Fetch, "call": step.Call, "facts": step.Facts, "lookup": step.Lookup, "write": step.Write, "random": {stated(step.Random)}} {
				for _, value := range granted {
					s.add(of+step.Use+": "+key, address.Show(value))
				}
			}
			if side.Manifest.Plugins[step.Use].Source != "" {
				s.add(of+"plugins", step.Use)
			}
		}
	}
	return s
}

// compareGrants also reports a new manifest, and a source that names another cluster.
func (c *comparison) compareGrants(r *Review, pipelines []string) []Setting {
	before, after := grantsOf(c.change.Base, pipelines), grantsOf(c.change.Head, pipelines)
	if c.change.AddsManifest() {
		before["target"], after["target"] = string(c.change.Base.Target.Kind), string(c.change.Head.Target.Kind)
	}
	for _, p := range r.rendered() {
		for i, s := range []side{p.before, p.after} {
			for _, to := range s.result.Destination.Clusters {
				[]settings{before, after}[i].add(p.Label()+"destination", cmp.Or(to.Server, to.Context))
			}
		}
	}
	return compareSettings(before, after)
}

// rendered returns the pipelines that rendered on both sides.
func (r *Review) rendered() []*Pipeline {
	return slices.DeleteFunc(slices.Clone(r.Pipelines), func(p *Pipeline) bool { return p.Error != "" || p.before.Steps == nil || p.after.Steps == nil })
}

// comparePins adds the files whose effect a review cannot show, since it decrypts nothing and
// installs no library.
func (c *comparison) comparePins(r *Review, before, after settings) []Setting {
	locks := [2]map[string]string{}
	locks[0], locks[1] = c.change.LibraryPins()
	for i, pins := range []settings{before, after} {
		for name, digest := range locks[i] {
			pins[name+" (git ignores what it installs, so the effect is not shown)"] = digest
		}
		for _, p := range r.rendered() {
			for name, contents := range []side{p.before, p.after}[i].result.Encrypted {
				if _, err := object.Read(name, contents); err != nil { // or else its objects show the change
					pins[name+" (it is encrypted, so the effect is not shown)"] = string(store.DigestOf(contents))
				}
			}
		}
	}
	return compareSettings(before, after)
}

// pinsOf lists the digest of each input and plugin, including the plugins kept in the project.
func pinsOf(side *source.Source) (settings, error) {
	s := settings{}
	if side == nil {
		return s, nil
	}
	lock, err := side.Catalog.Lock()
	for name, pin := range lock.Plugins {
		s["plugin "+name] = string(pin.Digest)
	}
	for name, entry := range side.Manifest.Plugins {
		if entry.Source == "" || entry.IsRemote() {
			continue
		}
		if found, err := side.Catalog.Find(name); err == nil { // if it is used, the render reports it
			s["plugin "+name] = "sha256:" + found.Module.Digest
		}
	}
	for _, pin := range lock.Inputs {
		facts := []string{pin.Commit, pin.Version, cmp.Or(string(pin.Digest), "no such file")}
		for _, place := range append([]string{pin.Archive}, pin.Via...) {
			facts = append(facts, address.Show(place))
		}
		s.add(pin.Describe(), strings.Join(strings.Fields(strings.Join(slices.Compact(facts), " ")), " "))
	}
	return s, err
}
