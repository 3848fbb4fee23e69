package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
)

// needless reports whether there is nothing to write, not even the parent.
func (p *plan) needless() bool {
	settled := p.inventory()
	settled.Release, settled.History = p.release(true), p.historyAfter(nil)
	settled.Revision, settled.Unfinished = p.sourceRevisions(true, settled.History)
	return p.idle() && !p.unsaved && settled.Equal(p.parent.Inventory)
}

// sourceRevisions returns the source's revisions to record. A run that neither writes nor waits does not make good
// the objects whose revision has failed.
func (p *plan) sourceRevisions(succeeded bool, history inventory.History) (applied, unfinished string) {
	switch newest := history.Newest(); {
	case p.partial:
		return p.parent.Revision, p.parent.Unfinished
	case succeeded && (newest.Outcome != inventory.Failed || newest.Objects != p.digest()):
		return p.revision, ""
	}
	return p.parent.Revision, cmp.Or(p.revision, p.parent.Unfinished)
}

// inventory returns the record that is true now: all that is declared, whether
// written yet or not, and all that has left the source but may still exist.
func (p *plan) inventory() inventory.Inventory {
	inv := inventory.Inventory{Applier: p.applier, Entries: make(map[object.ID]inventory.Entry, len(p.members))}
	inv.Revision, inv.Unfinished = p.sourceRevisions(p.succeeded, p.history)
	if inv.Release, inv.History = p.release(p.succeeded), p.history; p.partial {
		maps.Copy(inv.Entries, p.parent.Entries)
	}
	maps.Copy(inv.Entries, p.hookEntries())
	for _, m := range p.members {
		inv.Entries[m.id] = m.entry
	}
	inherited := p.partial
	for _, x := range p.removals {
		if x.forgotten && p.partial {
			delete(inv.Entries, x.id)
		} else if !x.forgotten {
			entry := x.entry
			if (x.Action == Remove || x.Action == Release) && entry.State != inventory.Hook {
				entry = inventory.Entry{Version: entry.Version, Plural: entry.Plural, State: inventory.Leaving, Secret: entry.Secret, Found: entry.Found}
			}
			inv.Entries[x.id] = entry
			inherited = inherited || x.entry.State != inventory.Home && x.entry.State != inventory.Hook && !x.terminating()
		}
	}
	// While an earlier source's objects remain, the guards must remember whose they are.
	if inherited && (!p.succeeded || !p.deletesAllowed) {
		inv.Targets, inv.Sources = p.old.Targets, inventory.Sources{Origins: p.otherOrigins(), Clusters: p.old.Clusters, Files: p.old.Files}
	}
	inv.Targets, inv.Origins = with(inv.Targets, p.target), with(inv.Origins, p.source.Origin)
	inv.Clusters, inv.Files = with(inv.Clusters, p.source.Cluster.Name), inv.Files.With(p.source.Files...)
	slices.Sort(inv.Origins)
	return inv
}

// with returns a copy of list with value added, unless value is empty or already there.
func with(list []string, value string) []string {
	if list = slices.Clone(list); value == "" || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

// largestInventory stands in for the record after all writes and before any
// delete, with values that compress no better than the real ones will.
func (p *plan) largestInventory() inventory.Inventory {
	inv := p.inventory()
	for _, m := range p.members {
		if m.needsWrite {
			noise := sha256.Sum256([]byte(m.hash))
			entry := m.entry
			entry.Hash, entry.Fields = m.hash, base64.RawURLEncoding.EncodeToString(noise[:6])
			entry.ResourceVersion = strconv.Itoa(1e9 + int(noise[6])<<16 + int(noise[7])<<8 + int(noise[8]))
			inv.Entries[m.id] = entry
		}
	}
	return inv
}

// release returns what the next run needs to tell a repeat. A run that writes no object adds this to an older
// record only if the source has hooks or asks about its set.
func (p *plan) release(succeeded bool) inventory.Release {
	last, rendered := p.old.Release, p.source.Release
	next := last
	if rendered != nil {
		next.Seed = rendered.Seed
	}
	switch {
	case p.partial, p.hooksOnly:
		next.Leaving = p.left
		return next
	case rendered == nil && len(p.hookIDs) == 0 && !p.unsettled && (last.Done || last.Objects == ""):
		return next
	}
	next.Objects, next.Hooks, next.Leaving, next.Facts = p.digest(), len(p.hookIDs) > 0, false, provenance.Facts{}
	next.Done, next.Installed = succeeded || last.Done && last.Objects == next.Objects, succeeded || p.old.IsInstalled()
	if rendered != nil {
		next.Facts = rendered.Facts
	}
	return next
}
