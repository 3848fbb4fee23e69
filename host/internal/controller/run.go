package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// applied is a rendering that is in the cluster.
type applied struct {
	*rendering
	tenant  *tenant
	members map[kube.Ref]inventory.Entry

	// Health is looked at again at pollAt, unless that is zero, and has failed after healthBy.
	pollAt, healthBy time.Time

	fights   map[kube.Ref]*fight
	repairAt time.Time // of drift that is being left alone for now

	// The prune of objects that Pods still use is tried again at pruneAt, unless that is zero.
	pruneAt    time.Time
	pruneDelay time.Duration
}

// run fetches, renders, applies and prunes.
func (r *reconciliation) run(ctx context.Context) {
	last := r.applied
	r.asked, r.awaited, r.applied, r.namespaces = r.request(), map[kube.Ref]string{}, nil, nil
	a, err := r.deliver(ctx)
	if err != nil {
		r.fail(ctx, err)
		return
	}
	a.fights, a.healthBy = map[kube.Ref]*fight{}, time.Now().Add(r.times.Timeout)
	if last != nil && last.checksum == a.checksum && r.status.ObservedGeneration == r.k.Generation {
		a.fights, a.healthBy = last.fights, cmp.Or(last.healthBy, a.healthBy) // a short interval must not put the verdict off for ever
	}
	r.applied, r.due, r.status.Snapshot = a, time.Now().Add(r.times.Interval), a.snapshot()
	r.checkHealth(ctx)
}

func (r *reconciliation) deliver(ctx context.Context) (a *applied, err error) {
	if err := r.k.Spec.Check(); err != nil {
		return nil, err
	}
	if err := r.checkDependencies(ctx); err != nil {
		return nil, because(dependencyNotReady, err)
	}
	source, err := r.fetch(ctx)
	if err != nil {
		return nil, because(artifactFailed, err)
	}
	if err := r.progress(ctx, source.revision); err != nil {
		return nil, err
	}
	defer r.watchRevision(ctx, source.revision)()
	a = new(applied)
	if a.tenant, err = r.identify(ctx); err != nil {
		return nil, err
	}
	if a.rendering, err = r.render(ctx, source, a.tenant); err != nil {
		return nil, because(buildFailed, err)
	}
	if held := r.status.RolledBack; held != nil && held.Revision == a.version() && held.Request == r.request() {
		return nil, cluster.ErrRolledBack.New("%s", held.Message)
	}
	r.status.RolledBack = nil
	if _, err = r.apply(ctx, a); errors.Is(err, cluster.ErrRolledBack) {
		err = problem.Wrap(err).Hint("it is not tried again until the source or the spec changes, or a run is requested")
		r.status.RolledBack = &konfiguration.RolledBack{Revision: a.version(), Request: r.request(), Message: clip(describe(err), maxMessage)}
	}
	return a, err
}

// leaseLapse is a run's minimum timeout, so that it outlasts a killed run's Lease.
const leaseLapse = 30 * time.Second

func (r *reconciliation) options(t *tenant) cluster.Options {
	spec := r.k.Spec
	return cluster.Options{
		ParentClient: t.parentClient, Inherits: r.inherits, Timeout: max(r.times.Timeout, leaseLapse),
		History: spec.History, TrustStored: spec.TrustStored, NoHooks: spec.NoHooks,
		Applier: r.k.UID, PruneFirst: spec.PruneFirst, Adopt: spec.Adopt, Force: spec.Force, NoPrune: !spec.Prune, NoValidate: spec.Validate != nil && !*spec.Validate,
	}
}

// apply returns the objects that it wrote or deleted.
func (r *reconciliation) apply(ctx context.Context, a *applied) (written []cluster.Change, err error) {
	options := r.options(a.tenant)
	options.Provenance = a.Record
	if err := r.takeOver(ctx, a.tenant, a.objects, options); err != nil {
		return nil, err
	}
	if allowed := r.k.Spec.AllowDeletes; allowed != nil && allowed.Revision == a.version() {
		options.AllowDeletes = &allowed.Count
	} else if len(a.objects) == 0 {
		options.AllowDeletes = new(0) // a set may start out empty
	}
	// A repair, or a run with the objects that are there, has nothing to go back from.
	if last := r.status.Snapshot; r.k.Spec.RollbackOnFailure && (last == nil || last.Checksum != a.checksum) {
		options.RollbackOnFailure, options.Wait = true, true
		options.Check = func(ctx context.Context) error { return r.awaitChecks(ctx, a) }
	}

	report, err := cluster.Apply(ctx, a.tenant.client, r.set(), a.objects, options)
	if written = r.announce(ctx, report); report != nil {
		r.announce(ctx, report.Rollback)
	}
	switch {
	case errors.Is(err, cluster.ErrRolledBack):
	case err == nil:
		if a.Release != nil { // so that a repair can use the objects again
			a.Release.Parent, a.Release.Inherited, a.Release.Records = report.Parent, nil, nil
		}
		a.members, a.pruneAt = report.Members, time.Time{}
		if slices.ContainsFunc(report.Changes, func(c cluster.Change) bool { return c.InUse }) {
			a.pruneDelay = min(max(2*a.pruneDelay, time.Second), time.Minute)
			a.pruneAt = time.Now().Add(a.pruneDelay)
		}
	case errors.Is(err, problem.Guard):
		deletes := len(slices.DeleteFunc(cmp.Or(report, new(cluster.Report)).Changes, func(c cluster.Change) bool { return c.Action != cluster.Remove && (!c.InUse || !options.Wait) }))
		err = because(pruneFailed, problem.Wrap(err).Hint("nothing was written; if this is meant, set spec.allowDeletes to {revision: %q, count: %d}", a.version(), deletes))
	default:
		err = r.withGrantHints(err, report)
	}
	return written, err
}

// announce logs and records an Event for the objects that a run wrote or deleted, and returns them.
func (r *reconciliation) announce(ctx context.Context, report *cluster.Report) (written []cluster.Change) {
	var lines []string
	for _, c := range cmp.Or(report, &cluster.Report{}).Changes {
		if c.Outcome == cluster.Done && c.Action.Writes() {
			writesMetric.WithLabelValues(string(c.Action)).Inc()
			line := fmt.Sprint(c.Action, " ", c.ID)
			if c.Action == cluster.Update && c.Note != "" {
				line += " (" + c.Note + ")"
			}
			written, lines = append(written, c), append(lines, line)
		}
	}
	if len(lines) > 0 {
		log.FromContext(ctx).Info("applied", "changes", lines)
		r.event(false, "Applied", strings.Join(lines, "\n"))
	}
	return written
}
