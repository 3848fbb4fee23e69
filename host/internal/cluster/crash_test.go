package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

// cutAt runs do as a process that is killed at its nth request, and reports
// whether it came that far. With carriedOut, the server still acts on that one.
func (f fixture) cutAt(n int, carriedOut bool, do func(fixture)) bool {
	ctx, kill := context.WithCancel(f.ctx)
	defer kill()
	doomed, proxy := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if r.N < n {
			forward(w)
			return
		}
		if r.N == n && carriedOut {
			forward(httptest.NewRecorder())
		}
		// Nothing more reaches the server. The status only spares us the retries.
		kill()
		w.WriteHeader(http.StatusGone)
	})
	doomed.ctx = ctx
	do(doomed)
	proxy.Close()
	f.remove("Lease/" + f.set.ParentName()) // instead of waiting for it to lapse
	return len(proxy.Requests()) >= n
}

// names returns the objects of some kinds in the namespace, as "Kind/name".
func (f fixture) names(kinds ...string) []string {
	f.t.Helper()
	var names []string
	for _, kind := range kinds {
		items, err := witnessList(f, kind)
		f.must(err)
		for _, item := range items {
			names = append(names, kind+"/"+item.GetName())
		}
	}
	slices.Sort(names)
	return names
}

// busyRun prepares a set, and returns a list that creates, updates, adopts,
// replaces, releases and prunes, and a check that foreign objects are untouched.
func busyRun(t *testing.T) (f fixture, next []string, foreignUntouched func()) {
	f = newFixture(t).forcing()
	f.apply(configMap("updated"), configMap("pruned"), configMap("released", detached), job("replaced", "one"))
	f.named("other").apply(configMap("other-sets"))
	f.create(configMap("foreign"), configMap("adopted"), f.copyOf("pruned", "copy"))
	checks := []func(){f.untouched("ConfigMap/foreign"), f.untouched("ConfigMap/copy"), f.untouched("ConfigMap/other-sets"), f.sameUID("ConfigMap/released")}
	next = []string{configMapOf("updated", "k: new"), configMap("created"), configMap("adopted"), secretOf("created", "k: v"), job("replaced", "two")}
	return f, next, func() {
		t.Helper()
		for _, check := range checks {
			check()
		}
	}
}

func TestRunCutAtAnyRequestLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	runs := map[string]func(fixture, []string){
		"apply":  func(f fixture, next []string) { _, _ = f.try(next...) },
		"delete": func(f fixture, _ []string) { _, _ = Delete(f.ctx, f.client, f.set, DeleteOptions{}) },
	}
	for name, run := range runs {
		for _, carriedOut := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, carried out %t", name, carriedOut), func(t *testing.T) {
				t.Parallel()
				for n, cut := 1, true; cut; n++ {
					f, next, foreignUntouched := busyRun(t)
					cut = f.cutAt(n, carriedOut, func(f fixture) { run(f, next) })
					if !cut && n < 10 {
						t.Fatalf("the run took only %d requests", n-1)
					}

					want := []string{"ConfigMap/copy", "ConfigMap/foreign", "ConfigMap/last", "ConfigMap/other-sets", "ConfigMap/released", "Secret/bulkhead-set-app", "Secret/bulkhead-set-other"}
					if f.get("ConfigMap/adopted").GetLabels()[labelPartOf] == "" { // the run did not get to it
						want = append([]string{"ConfigMap/adopted"}, want...)
					}
					f.apply(configMap("last"))
					if got := f.names("ConfigMap", "Secret", "Job"); !slices.Equal(got, want) {
						t.Fatalf("cut at request %d: got %v\nwant %v", n, got, want)
					}
					f.wantReleased("ConfigMap/released")
					f.wantRecorded("ConfigMap/last")
					foreignUntouched()
				}
			})
		}
	}
}

func TestFirstRunCutAtAnyRequestLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for _, carriedOut := range []bool{false, true} {
		for n, cut := 1, true; cut; n++ {
			f := homeless(t)
			cut = f.cutAt(n, carriedOut, func(f fixture) { _, _ = f.try(configMap("first")) })
			f.apply(configMap("last"))
			f.wantGone("ConfigMap/first")
			f.wantRecorded("Namespace/$NS", "ConfigMap/last")
		}
	}
}

func TestRunSurvivesTheLossOfAnyOneAnswer(t *testing.T) {
	t.Parallel()
	for n := 1; ; n++ {
		f, next, foreignUntouched := busyRun(t)
		var lost atomic.Bool
		lossy, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
			if r.N != n {
				forward(w)
				return
			}
			forward(httptest.NewRecorder())
			lost.Store(true)
			panic(http.ErrAbortHandler)
		})
		if _, err := lossy.try(next...); err != nil {
			t.Fatalf("answer %d lost: %v", n, err)
		}
		f.wantGone("ConfigMap/pruned", leaseName)
		f.wantRecorded("ConfigMap/updated", "ConfigMap/created", "ConfigMap/adopted", "Secret/created", "Job/replaced")
		f.wantIdle(next...)
		foreignUntouched()
		if !lost.Load() {
			return
		}
	}
}
