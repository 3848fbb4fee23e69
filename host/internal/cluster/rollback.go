package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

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
	case parent.History.Newest().Number < parent.History.Count && parent.History.Newest().IsGood():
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
	if s.missing, s.fixes = nil, nil; s.number == 0 || r.isAutomatic() {
		// A manual rollback leaves the present revision, even if that is a fix.
		s.fixes = filter(parent.History.FixesTo(s.revision), func(fix inventory.Revision) bool {
			return r.isAutomatic() || fix.Number != parent.History.Newest().Number
		})
	}
	objects, doc, err := r.readWithFixes(ctx)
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

// readWithFixes returns the chosen revision's objects, with those of its fixes in their place.
func (r *run) readWithFixes(ctx context.Context) ([]object.Object, revision.Document, error) {
	all := func(object.Object) bool { return true }
	placed := func(obj object.Object) object.ID {
		id := obj.ID()
		id.Namespace = cmp.Or(id.Namespace, r.set.Namespace)
		return id
	}
	objects, doc, err := r.readStored(ctx, r.stored.revision, all)
	for _, fix := range r.stored.fixes {
		fixed, _, unread := r.readStored(ctx, fix, all)
		replaced := map[object.ID]bool{}
		for _, obj := range fixed {
			replaced[placed(obj)] = true
		}
		objects, err = append(filter(objects, func(obj object.Object) bool { return !replaced[placed(obj)] }), fixed...), cmp.Or(err, unread)
	}
	return objects, doc, err
}

// keepLiveValues spares what a stored revision knows nothing of: the fields that have been left to others
// since, and the volumes of replicas that have been added.
func (r *run) keepLiveValues(ctx context.Context, p *plan) error {
	if r.stored == nil || p.hooksOnly {
		return nil
	}
	for _, m := range filter(p.members, func(m *member) bool { return m.live != nil }) {
		m.ignoreToo(m.live.Annotations[keyIgnoreFields])
		replicas, losses, err := r.lossesByScaling(ctx, m)
		switch {
		case err != nil:
			return fmt.Errorf("check %s for stored data: %w", m.id, err)
		case len(losses) == 0:
		case r.isAutomatic():
			object.Field[map[string]any](m.body, "spec")["replicas"] = replicas
			r.warn(fmt.Sprintf("%s keeps its %d replicas, since an automatic rollback destroys no data: %s", m.id, replicas, describeLosses(losses)))
		case r.opts.AllowDeletes == nil:
			return problem.Guard.New("this would destroy stored data, by scaling down: %s", describeLosses(losses)).Hint("if that is meant, run again with %s", problem.AllowDeletes)
		}
	}
	return nil
}

// warnOfLimits says what a rollback cannot bring back.
func (r *run) warnOfLimits(p *plan) {
	for _, m := range p.members {
		if m.Action == Create && (stores[groupKind(m.id)] != nil || isContainer(m.id)) {
			r.warn(fmt.Sprintf("%s comes back, but the data that was deleted with it does not", m.id))
		}
		if len(r.stored.filled) > 0 && r.stored.filled[object.Digest(m.written)] && !r.isAutomatic() {
			r.warn(fmt.Sprintf("%s keeps the present values of Secrets outside namespace %s, since those are not stored", m.id, r.set.Namespace))
		}
	}
	if slices.ContainsFunc(p.history.Revisions, func(later inventory.Revision) bool {
		return later.Number > r.stored.revision.Number && later.Counts[string(Run)] > 0
	}) {
		r.warn("what the hooks of later revisions have done, such as a migration, is not undone")
	}
	for _, fix := range r.stored.fixes {
		r.warn(fmt.Sprintf("what --only applied in revision %d is laid over revision %d", fix.Number, r.stored.revision.Number))
	}
	if p.parent.Applier != "" && p.parent.Applier != inventory.Command && r.opts.Applier == "" {
		r.warn("a Konfiguration has applied this set, and will apply its source again unless it is suspended")
	}
}
