package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

// cutAt runs do as a process that is killed once the server has taken n of its writes, and reports whether it came
// that far. A kill at any request, carried out or not, leaves the server in one of these states.
func (f fixture) cutAt(n int, do func(fixture)) bool {
	ctx, kill := context.WithCancel(f.ctx)
	defer kill()
	var writes atomic.Int64
	doomed, proxy := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		taken := writes.Load()
		if r.IsWrite() {
			taken = writes.Add(1) - 1
		}
		if taken < int64(n) {
			forward(w)
			return
		}
		// Nothing more reaches the server. The status only spares us the retries.
		kill()
		w.WriteHeader(http.StatusGone)
	})
	doomed.ctx = ctx
	do(doomed)
	proxy.Close()
	f.remove("Lease/" + f.set.ParentName()) // instead of waiting for it to lapse
	return ctx.Err() != nil
}

// names returns the objects of some kinds in the namespace, as "Kind/name".
func (f fixture) names(kinds ...string) []string {
	f.t.Helper()
	var names []string
	for _, kind := range kinds {
		items, err := witnessList(f, kind)
		f.must(err)
		for _, item := range items {
			if item.GetLabels()[revision.Label] == "" { // wantWholeHistory checks those
				names = append(names, kind+"/"+item.GetName())
			}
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
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n, cut := 1, true; cut; n++ {
				f, next, foreignUntouched := busyRun(t)
				cut = f.cutAt(n, func(f fixture) { run(f, next) })
				if !cut && n < 8 {
					t.Fatalf("the run took only %d writes", n-1)
				}

				want := []string{"ConfigMap/copy", "ConfigMap/foreign", "ConfigMap/last", "ConfigMap/other-sets", "ConfigMap/released", "Secret/bulkhead-set-app", "Secret/bulkhead-set-other"}
				if f.get("ConfigMap/adopted").GetLabels()[labelPartOf] == "" { // the run did not get to it
					want = append([]string{"ConfigMap/adopted"}, want...)
				}
				f.apply(configMap("last"))
				if got := f.names("ConfigMap", "Secret", "Job"); !slices.Equal(got, want) {
					t.Fatalf("cut after %d writes: got %v\nwant %v", n, got, want)
				}
				f.wantReleased("ConfigMap/released")
				f.wantRecorded("ConfigMap/last")
				f.wantWholeHistory(true)
				foreignUntouched()
			}
		})
	}
}

func TestHooksAndRollbacksCutAtAnyRequestLeaveNoOrphan(t *testing.T) {
	t.Parallel()
	release := func(version string) []string {
		return []string{
			configMap("only-" + version), configMapOf("app", "k: "+version),
			configMap("gate-"+version, hooked("pre-upgrade,pre-rollback,pre-delete", "-delete-policy: hook-succeeded")),
			job("migrate", version, hooked("post-install,post-upgrade,post-rollback,post-delete", readyAtOnce)),
		}
	}
	// Each goes on to its end, and says which version is then live.
	runs := map[string]func(fixture) (string, error){
		"upgrade": func(f fixture) (string, error) { _, err := f.try(release("c")...); return "c", err },
		"rollback": func(f fixture) (string, error) {
			_, err := Rollback(f.ctx, f.client, f.set, 1, false, f.opts)
			return "a", err
		},
		"delete": func(f fixture) (string, error) {
			_, err := Delete(f.ctx, f.client, f.set, DeleteOptions{})
			return "", err
		},
	}
	for name, run := range runs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n, cut := 1, true; cut; n++ {
				f := newFixture(t)
				if name == "upgrade" { // so that it also drops a revision
					f.opts.History = new(2)
				}
				f.apply(release("a")...)
				f.apply(release("b")...)
				if cut = f.cutAt(n, func(f fixture) { _, _ = run(f) }); !cut && n < 8 {
					t.Fatalf("the run took only %d writes", n-1)
				}
				f.wantWholeHistory(false)
				if f.live("Secret/"+f.set.ParentName()) != nil {
					version, err := run(f)
					if f.must(err); version != "" {
						f.wantField("ConfigMap/app", version, "data", "k")
						f.wantText(fmt.Sprint(f.get("Job/migrate").Object["spec"]), "image:"+version)
						f.wantGone("ConfigMap/only-b")
						f.wantWholeHistory(true)
						f.delete(DeleteOptions{})
					}
				}
				if left := f.names("ConfigMap", "Secret", "Job"); len(left)+len(f.pieces()) > 0 {
					t.Fatalf("cut after %d writes: %v and %v are left", n, left, f.pieces())
				}
			}
		})
	}
}

func TestFirstRunCutAtAnyRequestLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for n, cut := 1, true; cut; n++ {
		f := homeless(t)
		cut = f.cutAt(n, func(f fixture) { _, _ = f.try(configMap("first")) })
		f.apply(configMap("last"))
		f.wantGone("ConfigMap/first")
		f.wantRecorded("Namespace/$NS", "ConfigMap/last")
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
