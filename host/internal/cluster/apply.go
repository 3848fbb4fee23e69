// Package cluster makes a cluster hold a list of objects, and removes what an
// earlier list held and this one does not.
//
// A run first makes a plan, which only reads and in which every guard lives,
// and then carries it out under the set's Lease. Nothing is deleted except
// through run.deleteMember, and only as run.judge allows.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// DefaultTimeout is the Timeout of options that give none.
const DefaultTimeout = 5 * time.Minute

// Options adjusts Plan and Apply. The zero value validates, prunes and guards.
type Options struct {
	Provenance   provenance.Record // what the render said of the objects
	Adopt        bool              // take objects over from other tools and sets, and change unowned objects
	Force        bool              // recreate objects whose change is immutable
	NoPrune      bool
	NoValidate   bool
	PruneFirst   bool // prune what blocks the apply before the apply
	Wait         bool // wait for health, before pruning
	Diff         bool // fill in Change.Diff
	AllowDeletes *int // lifts the guards, for up to this many deletes

	// Only, if set, chooses the objects to apply, by their identities as written. Such
	// a run prunes nothing, and leaves the rest of the record as it is.
	Only func(object.Object) bool

	// After are objects that another set will have created or changed by the time of
	// the apply. Only Plan uses them.
	After []object.Object

	// ParentClient, if set, reads and writes the parent and the Lease, in a Namespace that exists.
	ParentClient *kube.Client

	// Inherits, if set, tells which objects of another tool are adopted without Adopt.
	Inherits func(*metav1.ObjectMeta) bool

	// Applier is the UID of the Konfiguration that the run is for, if any.
	Applier types.UID

	// RenderAgain is called if the objects were rendered for a parent that has changed since.
	RenderAgain func(context.Context) ([]object.Object, provenance.Record, error)

	// Expect, if set, is the only plan that may be carried out.
	Expect *Approval

	// History is how many revisions are kept, if not [DefaultHistory].
	History *int
	// RollbackOnFailure returns to the last good revision if a write, a hook or the wait fails.
	RollbackOnFailure bool
	// Check, if set, is a further part of the wait.
	Check func(context.Context) error
	// TrustStored lets stored objects be written even if they are cluster-wide, are in another namespace or grant rights.
	TrustStored bool
	NoHooks     bool

	Timeout time.Duration // for each wait: the Lease, a dependency, health
	Events  func(Event)   // called one at a time; may be nil

	leaseDuration time.Duration
	namespaces    []string // as in DeleteOptions
}

// Plan reports what Apply would do, and writes nothing. If Apply would refuse,
// it returns that error beside the report.
func Plan(ctx context.Context, client *kube.Client, set inventory.Set, objects []object.Object, opts Options) (*Report, error) {
	if err := checkProvenance(client, opts.Provenance); err != nil {
		return nil, err
	}
	return newRun(client, set, objects, opts).preview(ctx, objects)
}

// checkProvenance refuses objects that are wrong, or are for another server.
func checkProvenance(client *kube.Client, record provenance.Record) error {
	for _, to := range record.Destination.Clusters {
		if to.Context = ""; !kube.Fits(to, client.Server(), "") {
			return problem.Invalid.New("the source is only for %s, and this is %s", kube.Describe(to), kube.Describe(abi.Destination{Server: client.Server()})).Hint("connect to that server")
		}
	}
	if record.Random && record.Release == nil {
		return problem.Invalid.New("the objects have random values that the next render would replace").Hint("render them with RenderFor")
	}
	return problem.Invalid.Wrap(record.CheckApplicable())
}

func (r *run) preview(ctx context.Context, objects []object.Object) (*Report, error) {
	p, err := r.plan(ctx, objects)
	if err == nil {
		err = p.failure("until then, nothing can be pruned")
	}
	return r.report(p), r.finalError(err)
}

// Apply applies and prunes. Beside an error, the report says how far it came;
// it is nil only if there was no plan.
func Apply(ctx context.Context, client *kube.Client, set inventory.Set, objects []object.Object, opts Options) (*Report, error) {
	if err := checkProvenance(client, opts.Provenance); err != nil {
		return nil, err
	}
	opts.After = nil
	return newRun(client, set, objects, opts).apply(ctx, objects)
}

func (r *run) apply(ctx context.Context, objects []object.Object) (*Report, error) {
	p, err := r.planAndLock(ctx, objects)
	defer r.unlock(ctx)
	if err != nil {
		return r.outcome(p), r.finalError(err)
	}
	undo := r.prepareUndo(ctx, p)
	err = r.execute(ctx, p)
	report := r.outcome(p)
	if undo != nil && err != nil && !fatal(ctx, err) && !errors.Is(err, ErrRecord) {
		report.Rollback, err = undo(err)
	}
	return report, r.finalError(err)
}

func (r *run) execute(ctx context.Context, p *plan) error {
	if !p.idle() {
		// Before the first write, so that a crash leaves no orphan.
		if err := r.openRevision(ctx, p); err != nil {
			return err
		}
	}
	err := r.converge(ctx, p)
	if p.succeeded = err == nil; r.lease == nil {
		return err
	}
	r.closeRevision(ctx, p, err)
	if p.unsaved || !p.inventory().Equal(p.parent.Inventory) {
		err = cmp.Or(err, r.record(ctx, p))
	}
	return err
}

// converge stops at the first phase that fails, so that nothing is pruned
// before its successors are in place.
func (r *run) converge(ctx context.Context, p *plan) error {
	if err := r.runFirstHooks(ctx, p); err != nil {
		return err
	}
	if err := r.takeRecords(ctx, p); err != nil {
		return err
	}
	if err := r.prune(ctx, p, p.inTheWay()); err != nil {
		return err
	}
	if _, err := r.awaitGone(ctx, filter(p.inTheWay(), (*removal).terminating), r.opts.Timeout); err != nil {
		return err
	}
	if err := r.applyWaves(ctx, p, p.members); err != nil {
		return err
	}
	if r.opts.Wait {
		if err := r.awaitHealth(ctx, p); err != nil {
			return err
		}
	}
	if r.opts.Check != nil {
		if err := r.opts.Check(ctx); err != nil {
			return err
		}
	}
	if r.opts.Wait || p.writes() > 0 || len(p.hooks) > 0 {
		if err := r.lookAgainBeforePrune(ctx, p); err != nil {
			return err
		}
	}
	if err := r.prune(ctx, p, p.outstanding()); err != nil {
		return ErrPrune.Wrap(err)
	}
	if err := r.runHooks(ctx, p, "post-"); err != nil {
		return err
	}
	return r.applyWaves(ctx, p, p.members) // the members that share a name with a post- hook
}

// lookAgainBeforePrune is for a run in which time has passed: Pods have come and gone, and claims
// may have been bound.
func (r *run) lookAgainBeforePrune(ctx context.Context, p *plan) error {
	if err := r.holdInUse(ctx, p, r.opts.Wait); err != nil {
		return ErrPrune.Wrap(err)
	} else if len(p.outstanding()) == 0 {
		return nil
	}
	if err := r.spareData(ctx, p, p.outstanding()); err != nil {
		return ErrPrune.Wrap(err)
	}
	// This fails if the parent is no longer the one that the plan was made from.
	return r.record(ctx, p)
}

// record saves the plan's state, even in a run that has been interrupted.
func (r *run) record(ctx context.Context, p *plan) error {
	if r.homeless { // the marks are then the only record
		return nil
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	p.unsaved = false
	pause := newBackoff()
	for start := time.Now(); ; {
		err := p.parent.Save(graceful, r.parentClient, p.inventory())
		if !kube.IsWebhookDown(err) || time.Since(start) > r.opts.Timeout {
			return ErrRecord.Wrap(err)
		}
		r.waitingOnce(object.ID{}, "retrying: %v", err)
		if err := kube.Sleep(ctx, pause.Step()); err != nil {
			return err
		}
	}
}
