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

	"github.com/bulkhead/bulkhead/host/internal/apply"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
	"github.com/bulkhead/bulkhead/host/internal/kube"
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

	// What Pods still use is tried again at pruneAt, unless that is zero.
	pruneAt    time.Time
	pruneDelay time.Duration
}

// run fetches, renders, applies and prunes.
func (r *round) run(ctx context.Context) {
	last := r.applied
	r.asked, r.awaited, r.applied = r.request(), map[kube.Ref]string{}, nil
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

func (r *round) deliver(ctx context.Context) (a *applied, err error) {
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
	_, err = r.apply(ctx, a)
	return a, err
}

// leaseLapse is the least that a run waits, so that it outlasts the Lease of a killed one.
const leaseLapse = 30 * time.Second

func (r *round) options(t *tenant) apply.Options {
	spec := r.k.Spec
	return apply.Options{
		Keeper: t.keeper, Inherits: r.inherits, Timeout: max(r.times.Timeout, leaseLapse),
		Applier: r.k.UID, PruneFirst: spec.PruneFirst, Adopt: spec.Adopt, Force: spec.Force, NoPrune: !spec.Prune, NoValidate: spec.Validate != nil && !*spec.Validate,
	}
}

// apply returns the objects that it wrote or deleted.
func (r *round) apply(ctx context.Context, a *applied) (written []apply.Change, err error) {
	options := r.options(a.tenant)
	options.Target, options.Revision, options.Secrets, options.Source = a.target, a.revision, a.secrets, a.source
	if err := r.takeOver(ctx, a.tenant, a.objects, options); err != nil {
		return nil, err
	}
	if allowed := r.k.Spec.AllowDeletes; allowed != nil && allowed.Revision == a.version() {
		options.AllowDeletes = &allowed.Count
	} else if len(a.objects) == 0 {
		options.AllowDeletes = new(0) // a set may start out empty
	}

	report, err := apply.Apply(ctx, a.tenant.client, r.set(), a.objects, options)
	written = r.announce(ctx, report)
	switch {
	case err == nil:
		a.members, a.pruneAt = report.Members, time.Time{}
		if slices.ContainsFunc(report.Changes, func(c apply.Change) bool { return c.InUse }) {
			a.pruneDelay = min(max(2*a.pruneDelay, time.Second), time.Minute)
			a.pruneAt = time.Now().Add(a.pruneDelay)
		}
	case r.grantHints(report) != "":
		err = fmt.Errorf("%w%s", err, r.grantHints(report))
	case errors.Is(err, apply.ErrGuard):
		deletes := len(slices.DeleteFunc(report.Changes, func(c apply.Change) bool { return c.Action != apply.Remove }))
		cause, _, _ := strings.Cut(err.Error(), "\nhint: ")
		err = because(pruneFailed, fmt.Errorf("%s\nhint: nothing was written; if this is meant, set spec.allowDeletes to {revision: %q, count: %d}", cause, a.version(), deletes))
	}
	return written, err
}

// announce tells of the objects that a run wrote or deleted, and returns them.
func (r *round) announce(ctx context.Context, report *apply.Report) (written []apply.Change) {
	var lines []string
	for _, c := range cmp.Or(report, &apply.Report{}).Changes {
		if c.Outcome == apply.Done && c.Action != apply.Unchanged && c.Action != apply.Keep && c.Action != apply.Ignore {
			writesMetric.WithLabelValues(string(c.Action)).Inc()
			line := fmt.Sprint(c.Action, " ", c.ID)
			if c.Action == apply.Update && c.Note != "" {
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
