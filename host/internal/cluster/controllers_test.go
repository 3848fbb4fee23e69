package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// runPods ends the namespace's Pods, and counts them.
func (f fixture) runPods(t *testing.T) *atomic.Int64 {
	var started atomic.Int64
	f.create(yamlOf("v1", "ServiceAccount", "default", ""))
	cluster.RunPods(t, f.ns, func() { started.Add(1) })
	return &started
}

func expiring(image string, seconds int) string {
	return strings.Replace(job("task", image), "spec: {", fmt.Sprintf("spec: {backoffLimit: 0, ttlSecondsAfterFinished: %d, ", seconds), 1)
}

func (f fixture) awaitExpiry() {
	f.t.Helper()
	f.eventually("the Job has expired", func() bool { jobs, _ := witnessList(f, "Job"); return len(jobs) == 0 })
}

func TestWithKubernetesOwnControllers(t *testing.T) {
	cluster.RunControllers(t, "job", "ttl-after-finished", "garbagecollector", "resourcequota")
	wantRuns := func(t *testing.T, started *atomic.Int64, want int64) {
		t.Helper()
		if got := started.Load(); got != want {
			t.Errorf("it ran %d times, want %d", got, want)
		}
	}

	t.Run("a Job that has succeeded and expired is done", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		started := f.runPods(t)
		f.apply(expiring("one", 0))
		f.awaitExpiry()
		if o := f.status("Job/task"); o.Drift != InSync || o.Health.State != health.Healthy || o.Health.Presumed() {
			t.Errorf("got %+v", o)
		}
		f.change(f.diff(expiring("one", 0)), "Job/task", Unchanged)
		source := []string{expiring("one", 0), configMap("after", dependingOn("batch/namespaces/$NS/Job/task"))}
		f.waiting().apply(source...)
		f.wantIdle(source...)
		moved := f.objects(source...)
		moved[0].Source = "jobs.yaml"
		report, err := Apply(f.ctx, f.client, f.set, moved, f.opts)
		f.must(err)
		f.change(report, "Job/task", Unchanged)
		wantRuns(t, started, 1)
		f.waiting().apply(expiring("two", 0))
		wantRuns(t, started, 2)
	})

	t.Run("one that has failed and expired has failed", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		started := f.runPods(t)
		f.apply(expiring("fail", 0), configMap("old"))
		f.awaitExpiry()
		forgetful, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
			if r.Watch { // so that only its Events tell
				w.WriteHeader(http.StatusGone)
			} else {
				forward(w)
			}
		})
		forgetful.waiting().refuse("it has failed and expired", expiring("fail", 0))
		f.refuse("which has failed", expiring("fail", 0), configMap("after", dependingOn("batch/namespaces/$NS/Job/task")))
		f.wantPresent("ConfigMap/old")
		wantRuns(t, started, 1)
		f.forcing().waiting().refuse("has failed", expiring("fail", 0))
		wantRuns(t, started, 2)
	})

	t.Run("one that is deleted before it expires runs again", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		started := f.runPods(t)
		f.waiting().apply(expiring("one", 3600))
		f.kubectl("", "delete", "job", "task")
		f.change(f.waiting().apply(expiring("one", 3600)), "Job/task", Create)
		wantRuns(t, started, 2)
	})

	t.Run("a quota counts neither what is replaced nor what is pruned first", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		quota := func(hard string) {
			f.kubectl(yamlOf("v1", "ResourceQuota", "q", "spec: {hard: {count/jobs.batch: "+hard+"}}")+"\n", "apply", "--server-side", "-f", "-")
			f.eventually("the quota holds", func() bool {
				return object.Field[string](f.get("ResourceQuota/q").Object, "status", "hard", "count/jobs.batch") == hard
			})
		}
		quota("1")
		f.apply(job("task", "one"))
		f.change(f.forcing().apply(job("task", "two")), "Job/task", Replace)
		f.refuse("Job $NS/task is in the way", job("renamed", "two"))
		f.with(func(o *Options) { o.PruneFirst = true }).apply(job("renamed", "two"))
		quota("0")
		f.eventually("the server knows", func() bool {
			_, err := Plan(f.ctx, f.client, f.set, f.objects(job("renamed", "three")), f.forcing().opts)
			return err != nil && strings.Contains(problem.Format(err), "the object was not deleted")
		})
	})
}
