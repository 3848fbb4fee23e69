package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// ErrRolledBack marks the failure of a run after which the set is back at its last good revision.
const ErrRolledBack problem.Kind = "the run failed, and was rolled back"

// Rollback applies a stored revision, or for 0 the last good one before the present one.
func Rollback(ctx context.Context, client *kube.Client, set inventory.Set, number int, dryRun bool, opts Options) (*Report, error) {
	r := newRun(client, set, nil, opts)
	r.stored = newStored(nil)
	if r.stored.number = number; dryRun {
		return r.preview(ctx, nil)
	}
	return r.apply(ctx, nil)
}

// restore chooses the revision to return to, and makes it the run's source.
func (r *run) restore(ctx context.Context, parent *inventory.Parent) (_ []object.Object, err error) {
	s := r.stored
	var found bool
	switch {
	case !parent.Exists():
		return nil, r.noSuchSet()
	case s.number != 0:
		s.revision, err = findRevision(r.set, parent.History.Revisions, s.number)
	case parent.History.Newest().Number < parent.History.Count && parent.History.Newest().Outcome == inventory.Succeeded && !parent.History.Newest().Partial:
		s.revision = parent.History.Newest() // the present one is not stored
	default:
		if s.revision, found = parent.History.LastGood(); !found {
			err = problem.NotFound.New("set %s has no good revision before the present one", r.set).CommandHint("`bulkhead history` lists those that are kept")
		}
	}
	if err != nil {
		return nil, err
	} else if s.revision.Partial {
		return nil, problem.New("revision %d has only the objects that --only chose", s.revision.Number).Hint("name a whole revision")
	}
	objects, doc, err := r.readStored(ctx, func(object.Object) bool { return true })
	r.opts.Provenance = provenance.Record{
		Target: doc.Target, Revision: s.revision.Source, Origin: doc.Origin, Files: doc.Files, Cluster: provenance.Cluster{Name: doc.Cluster, Known: []string{doc.Cluster}},
		Release: &provenance.Release{Facts: doc.Facts, Seed: parent.Release.Seed},
	}
	for id, live := range s.secrets { // so that they are left out of this revision too
		if live != nil {
			raw, _ := live.MarshalJSON() // it was decoded from JSON
			r.opts.Provenance.Release.Secrets = append(r.opts.Provenance.Release.Secrets, object.Object{APIVersion: "v1", Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, JSON: raw})
		}
	}
	return objects, err
}

// warnOfLimits says what a rollback cannot bring back.
func (r *run) warnOfLimits(p *plan) {
	for _, m := range p.members {
		if m.Action == Create && (stores[groupKind(m.id)] != nil || isContainer(m.id)) {
			r.warn(fmt.Sprintf("%s comes back, but the data that was deleted with it does not", m.id))
		}
		if len(r.stored.filled) > 0 && r.stored.filled[object.Digest(m.written)] && !r.stored.automatic {
			r.warn(fmt.Sprintf("%s keeps the present values of Secrets outside namespace %s, since those are not stored", m.id, r.set.Namespace))
		}
	}
	if slices.ContainsFunc(p.history.Revisions, func(later inventory.Revision) bool {
		return later.Number > r.stored.revision.Number && later.Counts[string(Run)] > 0
	}) {
		r.warn("what the hooks of later revisions have done, such as a migration, is not undone")
	}
	if p.parent.Applier != "" && r.opts.Applier == "" {
		r.warn("a Konfiguration has applied this set, and will apply its source again unless it is suspended")
	}
}

// keepData is the one guard of an automatic rollback: what holds data stays, for a person to decide on.
func (r *run) keepData(ctx context.Context, p *plan) error {
	deletes := filter(p.removals, p.mayDelete)
	if len(deletes) == 0 {
		return nil
	}
	losses, err := r.findLosses(ctx, p, deletes)
	for _, x := range deletes {
		if own := filter(losses, func(l loss) bool { return l.cause == x.id }); len(own) > 0 {
			x.InUse = false
			r.hold(p, x, "an automatic rollback destroys no data: "+describeLosses(own))
		}
	}
	return err
}

// prepareUndo returns what rolls back a run that has failed, or nil if that is not asked for. Before the
// run writes, it notes which of the stored objects are live, since restoring them does not need TrustStored.
func (r *run) prepareUndo(ctx context.Context, p *plan) func(failure error) (*Report, error) {
	if !r.opts.RollbackOnFailure || p.idle() {
		return nil
	}
	good := filter(p.history.Revisions, func(rev inventory.Revision) bool { return rev.Outcome == inventory.Succeeded && !rev.Partial })
	if len(good) == 0 || good[len(good)-1].Objects == p.digest() {
		return func(failure error) (*Report, error) {
			return nil, problem.Wrap(failure).Hint("nothing was rolled back, since no good revision with other objects is stored")
		}
	}
	s := newStored(p.objects)
	s.number, s.automatic = good[len(good)-1].Number, true
	follower := func(opts Options) *run {
		next := newRun(r.client, r.set, nil, opts)
		next.client, next.parentClient, next.lease, next.stored = r.client, r.parentClient, r.lease, s
		next.masker.LearnFrom(&r.masker)
		return next
	}
	follower(Options{}).noteLive(ctx, p)

	return func(failure error) (*Report, error) {
		r.waiting("rolling back to revision %d", s.number)
		o := r.opts
		next := follower(Options{
			Force: o.Force, NoPrune: o.NoPrune && o.Only == nil, NoValidate: o.NoValidate, PruneFirst: true, Wait: o.Wait, NoHooks: o.NoHooks, TrustStored: o.TrustStored,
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
