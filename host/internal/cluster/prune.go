package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// prune carries out removals, wave by wave. A removal that fails holds up only what
// it depends on or lives in.
func (r *run) prune(ctx context.Context, p *plan, removals []*removal) error {
	if len(removals) == 0 {
		return nil
	}
	// An API that is down may hide objects that need the others. A right that is gone will not come back by itself.
	if slices.ContainsFunc(p.removals, func(x *removal) bool {
		return x.Outcome == Failed && x.unreadable != nil && !x.Denied && !errors.Is(x.unreadable, errUnconfirmed)
	}) {
		return p.failure("nothing was pruned")
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	applied, step := p.appliedUIDs(), r.progress("pruning", len(removals))

	for _, wave := range inWaves(removals, func(x *removal) int { return x.wave }) {
		if err := r.letDependentsGo(ctx, p, wave); err != nil {
			return err
		}
		err := each(ctx, filter(wave, func(x *removal) bool { return x.Outcome == Planned }), func(x *removal) error {
			defer step()
			err := r.remove(graceful, p, x, applied)
			if fatal(ctx, err) {
				return err
			}
			if x.Outcome = Done; err != nil {
				x.fail(err)
			}
			if x.Action != "" {
				r.settled(&x.Change)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return p.failure("it stays in the inventory, and the next run tries again")
}

// letDependentsGo waits until what needs a wave's objects is gone, and skips the objects that are still needed.
func (r *run) letDependentsGo(ctx context.Context, p *plan, wave []*removal) error {
	deletes := map[object.ID]*removal{}
	for _, x := range wave {
		if x.Action == Remove {
			deletes[x.id] = x
		}
	}
	if len(deletes) == 0 {
		return nil
	}
	earlier := filter(p.removals, func(x *removal) bool { return x.wave > wave[0].wave })
	needsWave := func(ids []object.ID) bool {
		return slices.ContainsFunc(ids, func(id object.ID) bool { return deletes[id] != nil })
	}

	// A custom resource's finalizer may need an operator in this wave. That is
	// a guess, so it earns only a short wait.
	if wave[0].stage == stageWorkload {
		finalizing := filter(earlier, func(x *removal) bool { return x.stage == stageCustom && x.Outcome == Done && x.terminating() })
		if _, err := r.awaitGone(ctx, finalizing, min(r.opts.Timeout, 3*settleTime)); err != nil {
			return err
		}
	}
	lingering, err := r.awaitGone(ctx, filter(earlier, func(x *removal) bool { return x.terminating() && needsWave(x.dependsOn) }), r.opts.Timeout)
	if err != nil {
		return err
	}
	for _, dependent := range lingering {
		for _, id := range dependent.dependsOn {
			if x := deletes[id]; x != nil && x.Outcome == Planned {
				x.fail(fmt.Errorf("%s depends on it, and is still being deleted after %s", dependent.id, r.opts.Timeout))
				r.settled(&x.Change)
			}
		}
	}
	for _, dependent := range earlier {
		stays := dependent.Outcome == Failed || dependent.Outcome == Skipped
		for _, id := range dependent.needs {
			if x := deletes[id]; x != nil && stays && x.Outcome == Planned {
				x.Outcome, x.Note = Skipped, fmt.Sprintf("%s needs it, and is still there", dependent.id)
				r.settled(&x.Change)
			}
		}
	}
	return nil
}

// remove deletes or releases one object. If it has changed since it was judged,
// the request fails its precondition, and the object is judged again.
func (r *run) remove(ctx context.Context, p *plan, x *removal, applied map[types.UID]bool) (err error) {
	if applied[x.live.UID] {
		r.judge(x, applied)
	}
	for attempt := 1; ; attempt++ {
		if x.Action == Remove && isContainer(x.id) {
			if reason := r.contents(ctx, p, x.id); reason != "" {
				r.hold(p, x, reason)
			}
		}
		switch x.Action {
		case Remove:
			if x.forgotten, err = r.deleteMember(ctx, p, x.ref, x.live); err == nil && !x.forgotten {
				x.live.DeletionTimestamp = new(metav1.Now())
				x.Lingering = true
			}
		case Release:
			_, err = r.client.PatchMeta(ctx, x.ref, r.releasePatch(x.live), kube.WriteOptions{})
			if x.forgotten = err == nil || kube.IsAbsent(err); x.forgotten {
				err = nil
			}
		}
		if r.wentWithItsKind(ctx, x, err) {
			x.forgotten, err = true, nil
		} else if apierrors.IsNotFound(err) && attempt < maxRelocations && r.relocate(ctx, x) {
			continue
		}
		if x.Action != Remove || err != nil {
			p.doomed.spare(x.live.UID)
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return err
		}

		live, readErr := r.client.GetMeta(ctx, x.ref)
		if readErr != nil {
			return readErr
		}
		// An attempt whose answer was lost may have done the work already.
		if x.Action == Remove && (live == nil || live.UID == x.live.UID && live.DeletionTimestamp != nil) {
			p.doomed.add(x.live.UID)
			x.live.DeletionTimestamp, x.forgotten, x.Lingering = new(metav1.Now()), live == nil, live != nil
			return nil
		} else if x.Action == Release && (live == nil || !r.marked(x.id, live)) {
			x.forgotten = true
			return nil
		}
		x.live, err = live, nil
		if x.Action == Remove { // a release never turns into a delete
			r.judge(x, applied)
		}
		if x.Action == Remove && stores[groupKind(x.id)] != nil && r.opts.AllowDeletes == nil && !r.deleting { // it may just have been bound
			if losses, err := r.findLosses(ctx, &plan{discovery: p.discovery}, []*removal{x}); err != nil || len(losses) > 0 {
				return cmp.Or(err, errGainedData(losses))
			}
		}
	}
}

// maxRelocations gives discovery a few seconds to catch up with a changed CRD.
const maxRelocations = 10

// relocate finds another version of an object's kind, when the recorded version is no longer served.
func (r *run) relocate(ctx context.Context, x *removal) bool {
	if !strings.Contains(x.id.Group, ".") || kube.Sleep(ctx, 200*time.Millisecond) != nil {
		return false
	}
	kind, err := r.client.Discover().FindAnyVersion(ctx, groupKind(x.id).WithVersion(""))
	if err == nil {
		x.ref.Resource = kind
	}
	return err == nil
}

// deleteMember sends the only DELETE that a member ever gets.
func (r *run) deleteMember(ctx context.Context, p *plan, ref kube.Ref, live *metav1.ObjectMeta) (gone bool, err error) {
	id := ref.ID()
	if _, recorded := p.parent.Entries[id]; !recorded || !r.owns(id, live) || protection(id, live) != "" {
		return false, fmt.Errorf("refusing to delete what set %s does not own", r.set)
	}
	p.doomed.add(live.UID)
	return r.client.Delete(ctx, ref, live)
}
