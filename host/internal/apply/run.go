package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/health"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/lease"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/secret"
)

const (
	// workers bounds the requests in flight.
	workers = 32
	// grace is how long a write may go on after an interrupt.
	grace = 3 * time.Second
)

// run is one call of Plan, Apply, Delete or Status.
type run struct {
	client              *kube.Client // refuses to write unless the Lease is held
	set                 inventory.Set
	setID               string
	opts                Options
	masker              secret.Masker
	health              *health.Checker
	deleting, orphaning bool // what Delete was asked for
	homeless            bool // the set's Namespace is being deleted, with its parent

	keeper      *kube.Client // like client, for the parent
	unlocked    *kube.Client // for the Lease itself, and its Namespace
	lease       *lease.Lease
	createdHome *Change
	awaited     sync.Map // of resource.ID
	schemas     sync.Map // of kube.Resource to a function that reads it once

	mu       sync.Mutex // guards what follows, and calls of opts.Events
	warnings []string
	told     map[string]bool
}

func newRun(client *kube.Client, set inventory.Set, objects []resource.Object, opts Options) *run {
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	opts.NoPrune = opts.NoPrune || opts.Only != nil
	r := &run{set: set, setID: set.ID(), opts: opts, told: map[string]bool{}}
	r.masker.Learn(objects...)
	r.masker.LearnFrom(opts.Secrets)
	gate := func(ctx context.Context) error {
		if r.homeless {
			return nil
		} else if r.lease == nil {
			return lease.ErrLost
		}
		return r.lease.Await(ctx)
	}
	if opts.Wait { // a restart of the API server is part of the wait
		client = client.WithPatience(opts.Timeout, func(err error) { r.waitingOnce(resource.ID{Kind: "server"}, "retrying: %v", err) })
	}
	r.unlocked = cmp.Or(opts.Keeper, client).WithWarnings(r.warn)
	r.client, r.keeper = client.WithWarnings(r.warn).WithGate(gate), r.unlocked.WithGate(gate)
	r.health = health.NewChecker(r.client)
	return r
}

// emit passes an event on, but any one message only once.
func (r *run) emit(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if message := event.Waiting + event.Warning; message != "" {
		if r.told[message] {
			return
		}
		r.told[message] = true
	}
	if event.Warning != "" {
		r.warnings = append(r.warnings, event.Warning)
	}
	if r.opts.Events != nil {
		r.opts.Events(event)
	}
}

func (r *run) warn(message string) { r.emit(Event{Warning: r.masker.Mask(message)}) }

func (r *run) waiting(format string, args ...any) {
	r.emit(Event{Waiting: r.masker.Mask(fmt.Sprintf(format, args...))})
}

// waitingOnce is like waiting, and says no more about the same object.
func (r *run) waitingOnce(id resource.ID, format string, args ...any) {
	if _, told := r.awaited.LoadOrStore(id, true); !told {
		r.waiting(format, args...)
	}
}

// settled announces a change whose outcome is known.
func (r *run) settled(c *Change) { r.emit(Event{Change: new(r.masked(*c))}) }

// progress returns a function to call once for each of total steps.
func (r *run) progress(phase string, total int) func() {
	var done atomic.Int64
	return func() { r.emit(Event{Phase: phase, Done: int(done.Add(1)), Total: total}) }
}

// maskedError hides its cause from Unwrap, since that text is not masked.
type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string        { return e.text }
func (e *maskedError) Is(target error) bool { return errors.Is(e.cause, target) }

// outward prepares an error for the caller.
func (r *run) outward(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return &maskedError{"interrupted\nhint: the set's record covers whatever was done; run again to finish", err}
	case kube.IsTransient(err) && !kube.IsWebhookDown(err), errors.Is(err, lease.ErrLost):
		err = as(ErrTransient, err)
	}
	return &maskedError{r.masker.Mask(err.Error()) + generalHint(err), err}
}

// generalHint is for the errors that end a run whatever its objects are.
func generalHint(err error) string {
	switch {
	case kube.IsUnreachable(err):
		return "\nhint: check the network, the kubeconfig and its context"
	case apierrors.IsUnauthorized(err):
		return "\nhint: the server does not accept the credentials; log in again"
	case apierrors.IsForbidden(err):
		return "\nhint: docs/rbac.md lists the rights that a set needs"
	case kube.IsWebhookDown(err):
		return "\nhint: that webhook blocks the set's own Secret or Lease; repair it, or exempt the set's namespace from it"
	case errors.Is(err, lease.ErrLost):
		return "\nhint: the set's record covers whatever was done; run again to finish"
	}
	return ""
}

// fatal reports whether an error ends the run, and not just one object's part.
func fatal(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, lease.ErrLost) || kube.IsUnreachable(err))
}

// each calls do for the items side by side. After an error or the end of ctx
// it starts no more, and waits for those under way.
func each[T any](ctx context.Context, items []T, do func(T) error) error {
	group, stopped := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(workers, len(items)) {
		group.Go(func() error {
			for stopped.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= len(items) {
					break
				}
				if err := do(items[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return cmp.Or(ctx.Err(), err)
}

// withGrace returns a context that outlasts ctx a little. Writes under way use
// it, so that an interrupted run knows what it has done.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return graceful, func() { stop(); cancel() }
}

// backoff spaces out polls and retries.
type backoff struct{ delay time.Duration }

func (b *backoff) sleep(ctx context.Context) error {
	b.delay = min(max(2*b.delay, 25*time.Millisecond), time.Second)
	return kube.Sleep(ctx, b.delay)
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
