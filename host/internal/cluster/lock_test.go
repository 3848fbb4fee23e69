package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/lease"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

const leaseName = "Lease/bulkhead-set-app"

// holdLease starts a run that keeps the Lease until Deployment web is ready.
func (f fixture) holdLease(documents ...string) (holder string, finish func() (*Report, error)) {
	f.t.Helper()
	f, waitsFor := f.waiting().within(time.Minute).waits()
	finish = f.start(list(documents, deployment("web", "", ""))...)
	waitsFor("Deployment $NS/web")
	return object.Field[string](f.get(leaseName).Object, "spec", "holderIdentity"), finish
}

func TestSecondRunWaitsAndPlansAfterTheFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	holder, finishFirst := f.holdLease(configMap("first"))
	f.within(100*time.Millisecond).refuse(holder, configMap("impatient"))

	second, waitsFor := f.waits()
	finishSecond := second.start(configMap("second"))
	waitsFor("held by " + holder)
	f.wantGone("ConfigMap/second", "ConfigMap/impatient")
	f.makeReady("web")
	_, firstErr := finishFirst()
	_, secondErr := finishSecond()
	f.must(errors.Join(firstErr, secondErr))
	f.wantGone("ConfigMap/first", "Deployment/web", leaseName)
	f.wantRecorded("ConfigMap/second")
}

func TestPlanIsMadeAgainIfAnotherRunCameBetween(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"))
	racing, _ := f.through(before(http.MethodPost, "/leases", func() { f.apply(configMap("a"), configMap("between")) }))
	racing.apply(configMap("a"), configMap("b"))
	f.wantGone("ConfigMap/between")
	f.wantRecorded("ConfigMap/a", "ConfigMap/b")
}

func TestConcurrentRunsLeaveExactlyOneOfTheirLists(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	var runs []func() (*Report, error)
	for i := range 4 {
		runs = append(runs, f.start(configMap(fmt.Sprint("a", i)), configMap(fmt.Sprint("b", i))))
	}
	for _, finish := range runs {
		_, err := finish()
		f.must(err)
	}
	left, err := witnessList(f, "ConfigMap")
	f.must(err)
	if len(left) != 2 || left[0].GetName()[1] != left[1].GetName()[1] {
		t.Fatalf("got %v", left)
	}
	f.wantRecorded("Namespace/$NS", "ConfigMap/"+left[0].GetName(), "ConfigMap/"+left[1].GetName())
}

func TestKilledHoldersLeaseLapses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var dead atomic.Bool
	victim, _ := f.through(func(_ testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if dead.Load() {
			w.WriteHeader(http.StatusGone)
			return
		}
		forward(w)
	})
	var kill context.CancelFunc
	victim.ctx, kill = context.WithCancel(f.ctx)
	holder, finish := victim.holdLease(configMap("first"))
	dead.Store(true)
	kill()
	_, _ = finish()
	f.wantField(leaseName, holder, "spec", "holderIdentity")

	f.within(30 * time.Second).apply(configMap("second"))
	f.wantGone("ConfigMap/first", "Deployment/web")
}

func TestRenewedLeaseOutlastsItsDuration(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	holder, finish := f.with(func(o *Options) { o.leaseDuration = 8 * time.Second }).holdLease()
	f.within(11*time.Second).refuse(holder, configMap("second"))
	f.makeReady("web")
	_, err := finish()
	f.must(err)
}

func TestNoWriteIsSentPastTheDeadline(t *testing.T) {
	t.Parallel()
	const duration = 8 * time.Second
	f := newFixture(t).with(func(o *Options) { o.leaseDuration, o.Timeout = duration, time.Second })
	f.apply(configMap("old"))
	stalled, proxy := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		switch {
		case r.Method == http.MethodPut && strings.Contains(r.Path, "/leases/"):
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.IsWrite() && strings.HasSuffix(r.Path, "/configmaps/slow"):
			time.Sleep(duration)
			w.WriteHeader(http.StatusServiceUnavailable) // not even a retry may follow
		default:
			forward(w)
		}
	})
	if _, err := stalled.try(configMap("slow"), deployment("later", "", "")); !errors.Is(err, lease.ErrLost) || !strings.Contains(err.Error(), "could not be renewed for 1s") {
		t.Fatalf("got %v", err)
	}
	if writes := filter(proxy.Requests(), testcluster.Request.IsMemberWrite); len(writes) != 1 {
		t.Errorf("got %+v", writes)
	}
}

func TestInterruptedRunSaysWhatItDidAndFreesTheLease(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("old"))
	ctx, interrupt := context.WithCancel(f.ctx)
	interrupted, _ := f.through(before(http.MethodPatch, "/configmaps/first", interrupt))
	interrupted.ctx = ctx
	report, err := interrupted.try(configMap("first"), deployment("later", "", ""))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	got := []Outcome{f.change(report, "ConfigMap/first", Create).Outcome, f.change(report, "Deployment/later", Create).Outcome, f.change(report, "ConfigMap/old", Remove).Outcome}
	if fmt.Sprint(got) != "[done skipped skipped]" {
		t.Errorf("got %v", got)
	}
	f.wantPresent("ConfigMap/first", "ConfigMap/old")
	f.wantGone("Deployment/later", leaseName)
	if first, later := f.status("ConfigMap/first"), f.status("Deployment/later"); first.Drift != InSync || later.Drift != Unfinished {
		t.Errorf("got %+v and %+v", first, later)
	}
}

func TestWaitOutlastsARestartOfTheServer(t *testing.T) {
	f := newFixture(t).within(2 * time.Minute)
	f.apply(configMap("old"))
	f, waitsFor := f.with(func(o *Options) { o.Wait, o.leaseDuration = true, 2*time.Second }).waits()
	finish := f.start(deployment("web", "", ""))
	waitsFor("Deployment $NS/web")
	f.must(cluster.Restart(func() { waitsFor("retrying: cannot reach the cluster") }))
	f.makeReady("web")
	_, err := finish()
	f.must(err)
	f.wantGone("ConfigMap/old")
}

func TestLongRetryAfterEndsInNoLateWrite(t *testing.T) {
	t.Parallel()
	for _, isTaken := range []bool{false, true} {
		f := newFixture(t).with(func(o *Options) { o.leaseDuration = time.Second })
		var until atomic.Int64
		throttled, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
			if r.IsMemberWrite() && until.CompareAndSwap(0, time.Now().Add(2*time.Second).UnixNano()) && isTaken {
				f.patch("Lease/bulkhead-set-app", `{"spec":{"holderIdentity":"another run"}}`)
			}
			if time.Now().UnixNano() < until.Load() {
				w.Header().Set("Retry-After", "2")
				w.WriteHeader(http.StatusTooManyRequests)
			} else {
				forward(w)
			}
		})
		if isTaken {
			throttled.refuse("lost the set's Lease", configMap("a"))
			f.wantGone("ConfigMap/a")
		} else {
			throttled.apply(configMap("a"))
			f.wantPresent("ConfigMap/a")
		}
	}
}
