// Package lease lets one run at a time write to a set. The lock is a Lease
// that its holder keeps renewing, so that it lapses when the holder dies.
package lease

import (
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

	"github.com/bulkhead/bulkhead/host/internal/kube"
)

const (
	// DefaultDuration is how long a Lease lasts without being renewed.
	DefaultDuration = 20 * time.Second

	// clockMargin covers two estimates of the server's clock.
	clockMargin  = 2 * time.Second
	pollInterval = 250 * time.Millisecond
)

// ErrLost means that the Lease was not renewed in time, or was taken away.
var ErrLost = errors.New("lost the set's Lease, so nothing more was written")

// Options says which Lease to take, and how.
type Options struct {
	Namespace, Name string
	Duration        time.Duration       // whole seconds; DefaultDuration if zero
	Timeout         time.Duration       // how long to wait for another holder
	Waiting         func(holder string) // called once for each holder waited for
}

func (o Options) ref() kube.Ref { return kube.Leases.Ref(o.Namespace, o.Name) }

// Lease is a held lock, which must be released.
type Lease struct {
	// Contended is true if another run held it first.
	Contended bool

	client   *kube.Client
	opts     Options
	identity string
	object   coordinationv1.Lease // the renewer's, until it has stopped
	stop     context.CancelFunc
	stopped  chan struct{}

	mu       sync.Mutex
	deadline time.Time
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
			return nil, fmt.Errorf("it is still held by %q after %s\nhint: let that run finish, or raise --timeout; a killed run's Lease lapses within 30s", other, opts.Timeout)
		}
		if err := kube.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// lapsed compares no two machines' clocks: holders stamp the server's time,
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

// Check returns ErrLost unless a write may be sent now.
func (l *Lease) Check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stands still while a laptop sleeps, and the wall
	// clock can be set back, so both must agree.
	if now := time.Now(); now.Before(l.deadline) && now.Round(0).Before(l.deadline.Round(0)) {
		return nil
	}
	return ErrLost
}

// keepRenewed renews until Release, and past the end of ctx, since an
// interrupted run still records what it did.
func (l *Lease) keepRenewed(ctx context.Context) {
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.stopped = make(chan struct{})
	go func() {
		defer close(l.stopped)
		for kube.Sleep(ctx, l.opts.Duration/8) == nil && l.Check() == nil {
			attempt, cancel := context.WithTimeout(ctx, l.opts.Duration/3)
			err := l.asHolder(attempt, func() error { return l.write(attempt, l.object) })
			cancel()
			if errors.Is(err, ErrLost) {
				l.setDeadline(time.Time{})
			}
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
	if err := l.Check(); err != nil {
		return err
	}
	l.setDeadline(time.Time{})
	return l.asHolder(ctx, func() error {
		_, err := l.client.Delete(ctx, l.opts.ref(), &l.object.ObjectMeta)
		return err
	})
}
