package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// ErrRolledBack marks the failure of a run after which the set is back at its last good revision.
const ErrRolledBack problem.Kind = "the run failed, and was rolled back"

// undoing is what an automatic rollback knows of the run that failed.
type undoing struct {
	actions    map[object.ID]Action // of its members, which are all that may be deleted
	maxDeletes *int
}

func (r *run) isAutomatic() bool { return r.stored != nil && r.stored.undoing != nil }

// isBeyondUndo reports whether an automatic rollback must leave an object, since the failed run did not have it.
func (r *run) isBeyondUndo(id object.ID) bool {
	return r.isAutomatic() && r.stored.undoing.actions[id] == ""
}

// prepareUndo returns what rolls back a run that has failed, or nil if that is not asked for. Before the
// run writes, it notes which of the stored objects are live, since restoring them does not need TrustStored.
func (r *run) prepareUndo(ctx context.Context, p *plan) func(failure error) (*Report, error) {
	if !r.opts.RollbackOnFailure {
		return nil
	}
	nothing := func(cause string) func(error) (*Report, error) {
		return func(failure error) (*Report, error) {
			return nil, problem.Wrap(failure).Hint("nothing was rolled back, since %s", cause)
		}
	}
	good := filter(p.history.Revisions, inventory.Revision.IsGood)
	if len(good) == 0 {
		return nothing("no good revision is stored")
	}
	last := good[len(good)-1]
	if r.lease == nil || p.idle() && p.history.Newest().Outcome == inventory.Succeeded || len(p.history.FixesTo(last)) == 0 && last.Objects == p.digest() {
		return nothing("the last good revision has the same objects")
	}
	s := newStored(p.objects)
	s.number, s.undoing = last.Number, &undoing{actions: map[object.ID]Action{}, maxDeletes: r.opts.AllowDeletes}
	for _, m := range p.everyMember() {
		s.undoing.actions[m.id] = m.Action
	}
	follower := func(opts Options) *run {
		next := newRun(r.client, r.set, nil, opts)
		next.client, next.parentClient, next.lease, next.stored = r.client, r.parentClient, r.lease, s
		next.opts.NoPrune = r.pruneOff
		next.masker.LearnFrom(&r.masker)
		return next
	}
	follower(Options{}).noteLive(ctx, p)

	return func(failure error) (*Report, error) {
		r.waiting("rolling back to revision %d", s.number)
		o := r.opts
		next := follower(Options{
			Only: o.Only, Force: o.Force, NoValidate: o.NoValidate, PruneFirst: true, Wait: o.Wait, NoHooks: o.NoHooks, TrustStored: o.TrustStored,
			History: o.History, ParentClient: o.ParentClient, Applier: o.Applier, Timeout: o.Timeout, Events: o.Events,
		})
		r.emit(Event{RollingBack: true})
		undo, err := next.plan(ctx, nil)
		if err == nil {
			err = next.execute(ctx, undo)
		}
		if err != nil {
			return next.outcome(undo), errors.Join(failure, fmt.Errorf("the rollback to revision %d failed too: %w", s.number, next.finalError(err)))
		}
		return next.outcome(undo), ErrRolledBack.New("%v; set %s was rolled back to revision %d", failure, r.set, s.number)
	}
}

// noteLive trusts the stored objects that the server finds equal to the live ones which p is about to change.
// An object that it cannot check stays untrusted.
func (r *run) noteLive(ctx context.Context, p *plan) {
	objects, err := r.restore(ctx, p.parent)
	check := &plan{parent: p.parent, discovery: p.discovery, declared: map[object.ID]*member{}, hookIDs: map[object.ID]*member{}, sourceLines: p.sourceLines}
	if err != nil || r.declare(ctx, check, objects) != nil {
		return
	}
	touched := map[object.ID]bool{}
	for _, c := range r.report(p).Changes {
		touched[c.ID] = touched[c.ID] || c.Action.Writes()
	}
	far := filter(check.members, func(m *member) bool { return touched[m.id] && r.reachesFar(m) && m.resource.Plural != "" })
	_ = each(ctx, far, func(m *member) (err error) { // the run itself meets a fatal error
		if m.live, err = r.client.GetMeta(ctx, m.ref()); m.live != nil && r.tidy(ctx, m) == nil {
			m.Action, m.autoscaled = Update, p.member(m.id) != nil && p.member(m.id).autoscaled
			_ = r.compare(ctx, check, m, inventory.Entry{})
		}
		return unlessForbidden(err)
	})
	for _, m := range far {
		if m.Action == Unchanged {
			r.stored.known[object.Digest(m.written)] = true
		}
	}
}

// guardUndo stands in for the guards in an automatic rollback. It refuses nothing: what it may not delete stays,
// for a person to decide on.
func (r *run) guardUndo(ctx context.Context, p *plan) error {
	deletes := filter(p.removals, p.mayDelete)
	if len(deletes) == 0 {
		return nil
	}
	hold := func(x *removal, reason string) {
		x.InUse = false
		r.hold(p, x, reason)
	}
	losses, err := r.findLosses(ctx, p, deletes)
	for _, x := range deletes {
		if own := filter(losses, func(l loss) bool { return l.cause == x.id }); len(own) > 0 {
			hold(x, "an automatic rollback destroys no data: "+describeLosses(own))
		}
	}
	if most, rest := r.stored.undoing.maxDeletes, filter(deletes, p.mayDelete); most != nil && len(rest) > *most {
		for _, x := range rest {
			hold(x, fmt.Sprintf("the run may delete no more than %s", count(*most)))
		}
	}
	return err
}
