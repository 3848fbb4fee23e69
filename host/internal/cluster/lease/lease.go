// Package lease lets one run at a time write to a set. The lock is a Lease
// that its holder keeps renewing, so that it lapses when the holder dies.
package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	// DefaultDuration is how long a Lease lasts without being renewed.
	DefaultDuration = 20 * time.Second

	// clockMargin covers two estimates of the server's clock.
	clockMargin  = 2 * time.Second
	pollInterval = 250 * time.Millisecond
)

// ErrLost means that the Lease could not be renewed, or was taken away.
var ErrLost = errors.New("lost the set's Lease, so nothing more was written")

// Options says which Lease to take, and how.
type Options struct {
	Namespace, Name string
	Duration        time.Duration       // whole seconds; DefaultDuration if zero
	Timeout         time.Duration       // how long to wait for another holder, or for a renewal
	Waiting         func(holder string) // called once for each holder waited for
	Renewing        func(cause error)   // called when a write has to wait for a renewal
}

func (o Options) ref() kube.Ref { return kube.Leases.Ref(o.Namespace, o.Name) }

// Lease is a held lock, which must be released.
type Lease struct {
	// Contended is true if another run held it first.
	Contended bool

	client   *kube.Client
	opts     Options
	identity string
	object   coordinationv1.Lease // only the renewing goroutine uses it, until that has stopped
	stop     context.CancelFunc
	stopped  chan struct{}

	mu       sync.Mutex
	deadline time.Time
	failure  error // of the latest renewal; it is ErrLost once another run has had the Lease
}

// Holder returns who has the Lease, lapsed or not, or "" if nobody does.
func Holder(ctx context.Context, client *kube.Client, namespace, name string) (string, error) {
	var live coordinationv1.Lease
	_, err := client.GetInto(ctx, kube.Leases.Ref(namespace, name), &live)
	return holder(&live), err
}

func holder(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// Acquire takes the Lease, waiting until it is released or lapses.
func Acquire(ctx context.Context, client *kube.Client, opts Options) (*Lease, error) {
	if opts.Duration == 0 {
		opts.Duration = DefaultDuration
	}
	host, _ := os.Hostname() // only for people to read
	l := &Lease{client: client, opts: opts, identity: fmt.Sprintf("%s pid %d run %s", host, os.Getpid(), rand.Text()[:10])}

	var (
		start, unchangedSince = time.Now(), time.Now()
		version, announced    string
	)
	for {
		var live coordinationv1.Lease
		if _, err := client.GetInto(ctx, opts.ref(), &live); err != nil {
			return nil, err
		}
		if live.ResourceVersion != version {
			version, unchangedSince = live.ResourceVersion, time.Now()
		}
		other := holder(&live)
		if other == l.identity { // an earlier attempt, whose answer was lost
			other = ""
		}
		l.Contended = l.Contended || other != ""
		if other == "" || l.lapsed(&live, unchangedSince) {
			err := l.write(ctx, live)
			if err == nil {
				l.keepRenewed(ctx)
				return l, nil
			} else if !raced(err) && (live.UID == "" || !apierrors.IsNotFound(err)) {
				return nil, err
			}
		} else if other != announced {
			announced = other
			opts.Waiting(other)
		}
		if time.Since(start) > opts.Timeout {
			return nil, problem.New("it is still held by %q after %s", other, opts.Timeout).Hint("let that run finish, or raise %s; a killed run's Lease lapses within 30s", problem.Timeout)
		}
		if err := kube.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// lapsed reports whether a Lease has expired. It never compares two machines' clocks: holders stamp the server's time,
// and a stamp from the future lapses by our own stopwatch.
func (l *Lease) lapsed(live *coordinationv1.Lease, unchangedSince time.Time) bool {
	duration := l.opts.Duration
	if seconds := live.Spec.LeaseDurationSeconds; seconds != nil {
		duration = time.Duration(*seconds) * time.Second
	}
	return time.Since(unchangedSince) > duration ||
		live.Spec.RenewTime != nil && l.client.ServerTime().After(live.Spec.RenewTime.Add(duration+clockMargin))
}

// write takes or renews the Lease by compare-and-swap against lease.
func (l *Lease) write(ctx context.Context, lease coordinationv1.Lease) error {
	sent := time.Now()
	now := metav1.NewMicroTime(l.client.ServerTime())
	if holder(&lease) != l.identity {
		lease.Spec.AcquireTime = &now
	}
	lease.TypeMeta = metav1.TypeMeta{APIVersion: kube.Leases.APIVersion(), Kind: kube.Leases.Kind}
	lease.Namespace, lease.Name = l.opts.Namespace, l.opts.Name
	lease.Spec.HolderIdentity = &l.identity
	lease.Spec.LeaseDurationSeconds = new(int32(l.opts.Duration / time.Second))
	lease.Spec.RenewTime = &now

	var (
		saved *metav1.ObjectMeta
		err   error
	)
	if lease.UID == "" {
		saved, err = l.client.Create(ctx, l.opts.ref(), &lease, kube.WriteOptions{})
	} else {
		saved, err = l.client.Update(ctx, l.opts.ref(), &lease)
	}
	if err != nil {
		return err
	}
	lease.ObjectMeta = *saved
	l.object = lease
	// The last quarter is left for writes that are already on their way.
	l.setDeadline(sent.Add(l.opts.Duration * 3 / 4))
	return nil
}

func (l *Lease) setDeadline(deadline time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deadline = deadline
}

// state reports whether a write may be sent now, and why the latest renewal has failed.
func (l *Lease) state() (valid bool, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stands still while a laptop sleeps, and the wall
	// clock can be set back, so both must agree.
	now := time.Now()
	return now.Before(l.deadline) && now.Round(0).Before(l.deadline.Round(0)), l.failure
}

// Await returns nil once a write may be sent. Past the deadline it waits for a renewal, which
// succeeds only if no other run has had the Lease in between.
func (l *Lease) Await(ctx context.Context) error {
	for start := time.Now(); ; {
		switch valid, failure := l.state(); {
		case errors.Is(failure, ErrLost):
			return failure
		case valid:
			return nil
		case time.Since(start) > l.opts.Timeout:
			return fmt.Errorf("%w: it could not be renewed for %s: %s", ErrLost, l.opts.Timeout, cmp.Or(failure, errSlow).Error())
		case failure != nil:
			l.opts.Renewing(failure)
		}
		if err := kube.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

var errSlow = errors.New("the server is too slow, or asks us to wait")

func (l *Lease) setFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure = err; errors.Is(err, context.DeadlineExceeded) {
		l.failure = errSlow
	}
}

// keepRenewed renews until Release, and past the end of ctx, since an
// interrupted run still records what it did.
func (l *Lease) keepRenewed(ctx context.Context) {
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.stopped = make(chan struct{})
	go func() {
		defer close(l.stopped)
		for err := error(nil); !errors.Is(err, ErrLost) && kube.Sleep(ctx, l.opts.Duration/8) == nil; {
			attempt, cancel := context.WithTimeout(ctx, l.opts.Duration/3)
			err = l.asHolder(attempt, func() error { return l.write(attempt, l.object) })
			cancel()
			l.setFailure(err)
		}
	}()
}

// asHolder runs a compare-and-swap on l.object, and once more on the live
// Lease if that has moved on but is still ours.
func (l *Lease) asHolder(ctx context.Context, swap func() error) error {
	if err := swap(); !raced(err) && !apierrors.IsNotFound(err) {
		return err
	}
	var live coordinationv1.Lease
	if _, err := l.client.GetInto(ctx, l.opts.ref(), &live); err != nil {
		return err
	}
	if holder(&live) != l.identity {
		return ErrLost
	}
	l.object = live
	return swap()
}

// Release gives the Lease up. If that fails, it lapses by itself.
func (l *Lease) Release(ctx context.Context) error {
	l.stop()
	<-l.stopped
	if _, failure := l.state(); errors.Is(failure, ErrLost) {
		return failure
	}
	l.setFailure(ErrLost)
	return l.asHolder(ctx, func() error {
		_, err := l.client.Delete(ctx, l.opts.ref(), &l.object.ObjectMeta)
		return err
	})
}
