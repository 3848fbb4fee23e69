package apply

import (
	"slices"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/health"
)

func (f fixture) waiting() fixture { f.opts.Wait = true; return f }

func (f fixture) status(object string) ObjectStatus {
	f.t.Helper()
	status, err := Status(f.ctx, f.client, f.set)
	f.must(err)
	at := slices.IndexFunc(status.Objects, func(o ObjectStatus) bool { return o.ID.Kind+"/"+o.ID.Name == f.expand(object) })
	if at < 0 {
		f.t.Fatalf("no %s in %+v", object, status)
	}
	return status.Objects[at]
}

func TestOldConfigStaysUntilTheRolloutEnds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	version := func(config string) []string {
		return []string{configMap(config), deployment("web", "", "envFrom: [{configMapRef: {name: "+config+"}}]")}
	}
	f.apply(version("config-1")...)
	f.makeReady("web")

	f.waiting().within(100*time.Millisecond).refuse("Deployment $NS/web (app.yaml) is not healthy", version("config-2")...)
	f, waitsFor := f.waiting().waits()
	finish := f.start(version("config-2")...)
	waitsFor("Deployment $NS/web")
	f.wantPresent("ConfigMap/config-1", "ConfigMap/config-2")
	f.makeReady("web")
	_, err := finish()
	f.must(err)
	f.wantGone("ConfigMap/config-1")
}

func TestRunningJobIsNotDoneAndAFailedOneEndsTheWait(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(job("j", "i"))
	f.patch("Job/j", `{"status":{"startTime":"2026-01-02T03:04:05Z","active":1}}`, "status")
	f.waiting().within(100*time.Millisecond).refuse("Job in progress", job("j", "i"))

	f.patch("Job/j", `{"status":{"active":0,"failed":1,"conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True","message":"out of retries"}]}}`, "status")
	// Were it to wait for the unready Deployment too, the test would time out.
	f.waiting().within(time.Hour).refuse("out of retries", job("j", "i"), deployment("web", "", ""))
}

func TestUnhealthyWorkloadIsExplainedByItsPod(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(object("v1", "ServiceAccount", "default", ""), object("v1", "Pod", "web-1", "spec: {containers: [{name: main, image: app}]}", "labels: {app: web}"))
	f.patch("Pod/web-1", `{"status":{"containerStatuses":[{"name":"main","state":{"waiting":{"reason":"ImagePullBackOff","message":"no such image"}}}]}}`, "status")
	const reason = "Pod web-1: container main: ImagePullBackOff: no such image"
	f.waiting().within(100*time.Millisecond).refuse(reason, deployment("web", "", ""))
	f.wantText(f.status("Deployment/web").Health.Reason, reason)
}

func TestStatusShowsHealthAndDriftAndOnlyReads(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("fine"), configMap("extended"), configMap("gone"), configMap("taken"), configMap("free", annotated(keyMutation, "ignore")),
		deployment("ready", "", ""), deployment("scaled", "replicas: 2", ""), autoscaler("scaled"))
	f.makeReady("ready")
	f.patch("ConfigMap/extended", `{"data":{"theirs":"x"}}`)
	f.patch("Deployment/scaled", `{"spec":{"replicas":9}}`, "scale")
	f.remove("ConfigMap/gone")
	f.named("other").adopting().apply(configMap("taken"))

	f, proxy := f.through(nil)
	for object, want := range map[string]struct {
		health health.State
		drift  Drift
	}{
		"ConfigMap/fine": {health.Healthy, InSync}, "ConfigMap/extended": {health.Healthy, InSync}, "ConfigMap/gone": {health.Missing, Deleted},
		"ConfigMap/taken": {health.Healthy, Disowned}, "ConfigMap/free": {health.Healthy, Untracked},
		"Deployment/ready": {health.Healthy, InSync}, "Deployment/scaled": {health.Progressing, InSync},
	} {
		if got := f.status(object); got.Health.State != want.health || got.Drift != want.drift {
			t.Errorf("got %+v, want %v", got, want)
		}
	}
	f.wantNoWrites(proxy)
}
