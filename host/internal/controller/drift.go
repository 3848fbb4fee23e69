package controller

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// An object that drifts again soon after each of freeRepairs repairs is being fought over.
const (
	freeRepairs      = 4
	firstRepairDelay = time.Second
	maxRepairDelay   = 5 * time.Minute
	fightEnds        = 30 * time.Second // with no repair, after the delay has ended
)

// fight is the recent repairs of one object.
type fight struct {
	repairs int
	until   time.Time // the object is not repaired before then
}

// mustRepair reports whether the watches show drift that is not being left alone. It asks
// the server nothing. A watch that lags behind our own write costs a run with no write.
func (r *reconciliation) mustRepair(now time.Time) bool {
	a := r.applied
	a.repairAt = time.Time{}
	for ref, entry := range a.members {
		fingerprint, known := r.watches.fingerprint(followed{Ref: ref, cluster: a.tenant.cluster, member: true})
		exists := fingerprint.ResourceVersion != ""
		switch f := a.fights[ref]; {
		case !known, exists && (entry.State == inventory.Ignored || fingerprint.Untouched(entry)):
		case !exists && entry.Job.Result != "" && now.Unix() >= entry.Job.Expires: // its TTL has removed it
		case f == nil || !now.Before(f.until):
			return true
		case a.repairAt.IsZero() || f.until.Before(a.repairAt):
			a.repairAt = f.until
		}
	}
	return false
}

// repair applies the last rendering again.
func (r *reconciliation) repair(ctx context.Context) {
	a := r.applied
	written, err := r.apply(ctx, a)
	if err != nil {
		r.applied = nil
		r.fail(ctx, err)
		return
	}
	repaired, now := map[object.ID]bool{}, time.Now()
	for _, c := range written {
		if repaired[c.ID] = c.Action != cluster.Remove; repaired[c.ID] {
			repairsMetric.Inc()
		}
	}
	for ref, f := range a.fights {
		if now.After(f.until.Add(fightEnds)) {
			delete(a.fights, ref)
		}
	}
	for ref := range a.members {
		if repaired[ref.ID()] {
			r.countRepair(ref, now)
		}
	}
	if a.mustPoll(now) {
		r.checkHealth(ctx)
	}
}

func (r *reconciliation) countRepair(ref kube.Ref, now time.Time) {
	f := r.applied.fights[ref]
	if f == nil {
		f = new(fight)
		r.applied.fights[ref] = f
	}
	f.repairs++
	if f.until = now; f.repairs > freeRepairs {
		repairDelay := min(firstRepairDelay<<min(f.repairs-freeRepairs-1, 10), maxRepairDelay)
		f.until = now.Add(repairDelay)
		r.event(true, "Fight", describe(problem.New("something else keeps changing %s, so it is left alone for %s", ref.ID(), repairDelay).
			Hint("its managedFields say who; leave that field out of the source")))
	}
}
