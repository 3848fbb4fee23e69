package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/lease"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
)

const (
	// workers bounds the requests in flight.
	workers = 32
	// grace is how long a write may go on after an interrupt.
	grace = 3 * time.Second
)

// run is one operation on a set, such as Plan, Apply, Delete or Rollback.
type run struct {
	client              *kube.Client // refuses to write unless the Lease is held
	set                 inventory.Set
	setID               string
	opts                Options
	masker              secret.Masker
	health              *health.Checker
	deleting, orphaning bool // what Delete was asked for
	pruneOff            bool // the user or the source says so, and not just Only
	homeless            bool // the set's Namespace is being deleted, with its parent

	testing bool    // only the test hooks are run
	stored  *stored // set if the objects were read from the cluster

	started, warningsRead time.Time
	planKey               *string // as in Approval

	parentClient *kube.Client // like client, for the parent
	unlocked     *kube.Client // for the Lease itself, and its Namespace
	lease        *lease.Lease
	createdHome  *Change
	awaited      sync.Map // of object.ID
	schemas      sync.Map // of kube.Resource to a function that reads it once
	otherSets    sync.Map // loads the parent of each set that a member is taken from

	mu       sync.Mutex // guards what follows, and calls of opts.Events
	warnings []string
	told     map[string]bool
}

func newRun(client *kube.Client, set inventory.Set, objects []object.Object, opts Options) *run {
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	r := &run{set: set, setID: set.ID(), opts: opts, pruneOff: opts.NoPrune || opts.Provenance.Destination.NoPrune, told: map[string]bool{}, started: time.Now()}
	r.opts.NoPrune = r.pruneOff || opts.Only != nil
	if r.learnSource(objects); opts.Expect != nil {
		r.opts.Diff, r.planKey = true, opts.Expect.key
	}
	gate := func(ctx context.Context) error {
		if r.homeless {
			return nil
		} else if r.lease == nil {
			return lease.ErrLost
		}
		return r.lease.Await(ctx)
	}
	if opts.Wait { // a restart of the API server is part of the wait
		client = client.WithRetryFor(opts.Timeout, func(err error) { r.waitingOnce(object.ID{Kind: "server"}, "retrying: %v", err) })
	}
	r.unlocked = cmp.Or(opts.ParentClient, client).WithWarnings(r.warn)
	r.client, r.parentClient = client.WithWarnings(r.warn).WithGate(gate), r.unlocked.WithGate(gate)
	r.health = health.NewChecker(r.client)
	return r
}

func (r *run) learnSource(objects []object.Object) {
	r.masker.Learn(objects...)
	r.masker.LearnFrom(r.opts.Provenance.Secrets)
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
func (r *run) waitingOnce(id object.ID, format string, args ...any) {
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

// each calls do for the items concurrently. After an error or the end of ctx
// it starts no more, and waits for the calls under way.
func each[T any](ctx context.Context, items []T, do func(T) error) error {
	group, stopped := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, item := range items {
		group.Go(func() error {
			if stopped.Err() != nil {
				return nil
			}
			return do(item)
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

// newBackoff spaces out polls and retries.
func newBackoff() *wait.Backoff {
	return &wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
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
