package inventory

import (
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
)

// Release is what the next run must know of the last one, to tell whether it is a repeat.
type Release struct {
	Objects   string `json:"objects,omitempty"`   // the digest of what was rendered
	Done      bool   `json:"done,omitempty"`      // a run with those objects has succeeded
	Installed bool   `json:"installed,omitempty"` // some run has succeeded
	Hooks     bool   `json:"hooks,omitempty"`     // some of the objects are hooks
	Leaving   bool   `json:"leaving,omitempty"`   // a delete has got past its first hooks

	Facts provenance.Facts `json:"facts,omitzero"`
	Seed  provenance.Seed  `json:"seed,omitzero"`
}

// IsInstalled reports whether a run has ever succeeded. Format 1 says so only through its entries.
func (inv Inventory) IsInstalled() bool {
	if inv.Release.Objects != "" {
		return inv.Release.Installed
	}
	for _, entry := range inv.Entries {
		if entry.State == Applied || entry.State == Ignored {
			return true
		}
	}
	return false
}

// History lists a set's revisions. Their objects are in Secrets of their own.
type History struct {
	Count     int        `json:"count,omitempty"`     // the last number that was given out
	Revisions []Revision `json:"revisions,omitempty"` // oldest first; each is stored whole
	// Loose are revision Secrets that may exist but are not in Revisions: they are being written or deleted.
	Loose []Stored `json:"loose,omitempty"`
}

// Stored locates a revision's objects.
type Stored struct {
	Number int    `json:"number"`
	Pieces int    `json:"pieces"`
	Sum    string `json:"sum,omitempty"`
}

// Revision describes one run that changed the set.
type Revision struct {
	Stored
	Time    int64          `json:"time"`
	Source  string         `json:"source,omitempty"`
	By      string         `json:"by,omitempty"`
	Objects string         `json:"objects"` // the digest of the objects
	Outcome Outcome        `json:"outcome"`
	Counts  map[string]int `json:"counts,omitempty"` // of what was done, by action
	// Restores is the revision that a rollback returned to.
	Restores int `json:"restores,omitempty"`
	// Partial says that the run was for only some of the source's objects.
	Partial bool `json:"partial,omitempty"`
}

// IsGood reports whether a rollback can return to the revision.
func (r Revision) IsGood() bool { return r.Outcome == Succeeded && !r.Partial }

// Outcome says how a revision's run ended.
type Outcome string

// The outcomes.
const (
	Unfinished Outcome = "unfinished" // it is under way, or was killed
	Succeeded  Outcome = "succeeded"
	Failed     Outcome = "failed"
)

// Newest returns the present revision, which is zero if there is none.
func (h History) Newest() Revision {
	if len(h.Revisions) == 0 {
		return Revision{}
	}
	return h.Revisions[len(h.Revisions)-1]
}

// LastGood returns the newest whole revision that succeeded and has other objects than the present one.
// It passes over what a rollback has restored or left behind, so that a second rollback goes further back.
func (h History) LastGood() (Revision, bool) {
	present := h.Newest()
	for _, r := range slices.Backward(h.Revisions) {
		left := present.Outcome == Succeeded && present.Restores != 0 && r.Number >= present.Restores
		if r.IsGood() && r.Objects != present.Objects && !left {
			return r, true
		}
	}
	return Revision{}, false
}

// FixesTo returns the partial revisions that succeeded after a good one, and before the next.
func (h History) FixesTo(good Revision) (fixes []Revision) {
	for _, r := range h.Revisions {
		if r.Number > good.Number && r.IsGood() {
			break
		} else if r.Number > good.Number && r.Outcome == Succeeded {
			fixes = append(fixes, r)
		}
	}
	return fixes
}

// Trimmed returns the history with only its last revisions. If none of those could be rolled back
// to, the last that could stays too.
func (h History) Trimmed(keep int) History {
	good, _ := h.LastGood()
	trimmed := History{Count: h.Count, Loose: slices.Clone(h.Loose)}
	for i, r := range h.Revisions {
		if i >= len(h.Revisions)-keep || r.Number == good.Number && keep > 0 {
			trimmed.Revisions = append(trimmed.Revisions, r)
		} else {
			trimmed.Loose = append(trimmed.Loose, r.Stored)
		}
	}
	return trimmed
}
