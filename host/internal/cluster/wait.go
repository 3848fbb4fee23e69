package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// readHealth puts the health of refs into healths. With explain, and for what
// has failed, it also looks at Pods.
func (r *run) readHealth(ctx context.Context, p *plan, refs map[object.ID]kube.Ref, healths map[object.ID]health.Health, explain bool) error {
	seen, err := r.lookUpWhole(ctx, slices.Collect(maps.Values(refs)))
	if err != nil {
		return err
	}
	var mu sync.Mutex
	return each(ctx, slices.Collect(maps.Keys(refs)), func(id object.ID) error {
		var h health.Health
		switch m := p.member(id); {
		case seen[id].err != nil:
			h = health.Health{State: health.Unknown, Reason: seen[id].err.Error()}
		case m == nil:
			h = r.health.Check(ctx, refs[id].Resource, seen[id].object, explain)
		default:
			if h = r.healthOf(ctx, refs[id], &m.entry, seen[id].object, explain); m.needsWrite && m.entry.Job.Result == inventory.JobUnknown {
				h = health.Health{State: health.Failed, Reason: "it has expired before its result could be read, which takes the right to watch Jobs or to list Events"}
			}
		}
		mu.Lock()
		defer mu.Unlock()
		healths[id] = h
		return nil
	})
}

// awaitHealth waits until every member is healthy, or one has failed.
func (r *run) awaitHealth(ctx context.Context, p *plan) error {
	left := map[object.ID]kube.Ref{}
	for _, m := range p.members {
		if m.isImmediate() {
			m.Health.State = health.Healthy
		} else {
			left[m.id] = m.ref()
		}
	}
	pause := newBackoff()
	healths := map[object.ID]health.Health{}
	var lastReady time.Time // when a workload that we had waited for became healthy
	for start := time.Now(); ; {
		late := time.Since(start) > r.opts.Timeout
		if err := r.readHealth(ctx, p, left, healths, late); err != nil {
			return err
		}
		for id := range left {
			m := p.member(id)
			if healths[id].State == health.Healthy && !healths[id].Presumed() {
				if delete(left, id); m.Health.State != "" && stageOf(id) == stageWorkload {
					lastReady = time.Now()
				}
			}
			m.Health = healths[id]
		}
		r.emit(Event{Phase: "waiting", Done: len(p.members) - len(left), Total: len(p.members)})
		unhealthy := filter(p.members, func(m *member) bool { return m.Health.State != health.Healthy })
		// An operator that has only just started gets its time to answer too.
		if len(unhealthy) == 0 && (len(left) == 0 || late || time.Since(lastReady) > health.StatusGrace) {
			for _, m := range filter(p.members, func(m *member) bool { return m.Health.Presumed() }) {
				r.warn(fmt.Sprintf("%s: %s", m.id, m.Health.Reason))
			}
			return nil
		}
		for _, m := range unhealthy {
			if m.Health.State == health.Failed || m.Health.State == health.Missing {
				return problem.New("%s has failed: %s", describe(m.id, m.Source), m.Health.Reason).Hint("everything was applied, and nothing was pruned")
			}
		}
		if late {
			others := ""
			if len(unhealthy) > 1 {
				others = fmt.Sprintf(" (nor are %d more)", len(unhealthy)-1)
			}
			m := unhealthy[0]
			return problem.New("%s is not healthy after %s%s: %s", describe(m.id, m.Source), r.opts.Timeout, others, m.Health.Reason).
				Hint("everything was applied, and nothing was pruned; raise %s, if it only needs longer", problem.Timeout)
		}
		for _, m := range unhealthy {
			r.waitingOnce(m.id, "waiting for %s: %s", m.id, m.Health.Reason)
		}
		r.showWarnings(ctx, unhealthy)
		if err := kube.Sleep(ctx, pause.Step()); err != nil {
			return err
		}
	}
}

// awaitGone waits for deleted objects to disappear, and returns the ones that remain after limit.
func (r *run) awaitGone(ctx context.Context, removals []*removal, limit time.Duration) ([]*removal, error) {
	pause := newBackoff()
	for start := time.Now(); ; {
		removals = filter(removals, func(x *removal) bool { return !x.forgotten })
		err := each(ctx, removals, func(x *removal) error {
			live, err := r.client.GetMeta(ctx, x.ref)
			if fatal(ctx, err) {
				return err
			}
			x.forgotten = err == nil && (live == nil || live.UID != x.live.UID) || r.wentWithItsKind(ctx, x, err)
			x.Lingering = x.Lingering && !x.forgotten
			return nil
		})
		removals = filter(removals, func(x *removal) bool { return !x.forgotten })
		if err != nil || len(removals) == 0 || time.Since(start) > limit {
			return removals, err
		}
		for _, x := range removals {
			r.waitingOnce(x.id, "waiting for %s to go", x.id)
		}
		if err := kube.Sleep(ctx, pause.Step()); err != nil {
			return removals, err
		}
	}
}

// showWarnings reports the Warning Events of the first few awaited objects, at most every two seconds.
func (r *run) showWarnings(ctx context.Context, awaited []*member) {
	const interval, few = 2 * time.Second, 5
	if r.opts.Events == nil || time.Since(r.warningsRead) < interval {
		return
	}
	r.warningsRead = time.Now()
	for _, m := range awaited[:min(few, len(awaited))] {
		if live, _ := r.client.Get(ctx, m.ref()); live != nil { // the wait itself reports an error
			for _, warning := range health.Warnings(ctx, r.client, live, r.client.ServerTime().Add(-time.Since(r.started)-time.Minute)) {
				r.waiting("waiting for %s: warning from %s", m.id, warning)
			}
		}
	}
}
