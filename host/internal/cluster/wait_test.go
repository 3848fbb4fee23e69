package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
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
	f.create(yamlOf("v1", "ServiceAccount", "default", ""), yamlOf("v1", "Pod", "web-1", "spec: {containers: [{name: main, image: app}]}", "labels: {app: web}"))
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

func widgetCRDWithConditions() string {
	return strings.Replace(widgetCRD(), "status: {type: object, x-kubernetes-preserve-unknown-fields: true}",
		"status: {type: object, properties: {conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}", 1)
}

func TestACustomResourceWaitsForItsFirstStatus(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.named("crd").apply(widgetCRDWithConditions(), widget("probe"))
	f.create(list(tenantRights, yamlOf(groupRBAC+"/v1", "Role", "widgets", `rules: [{apiGroups: [$NS.example.com], resources: [widgets], verbs: ["*"]}]`),
		yamlOf(groupRBAC+"/v1", "RoleBinding", "widgets", "roleRef: {apiGroup: "+groupRBAC+", kind: Role, name: widgets}, subjects: [{kind: User, name: $NS}]"))...)
	f = f.asTenant() // who may not read the CRD
	f.eventually("the schema is published", func() bool {
		schema, _ := f.client.Discover().SchemaOf(f.ctx, kube.Resource{Group: f.expand("$NS.example.com"), Version: "v1", Kind: "Widget", Plural: "widgets"})
		_, err := f.try(configMap("old"), widget("early"))
		return schema != nil && err == nil
	})
	f.patch("Widget/early", `{"status":{"conditions":[]}}`, "status")

	waiting, untilItWaits := f.waiting().waits()
	done := waiting.start(widget("early"), widget("w"))
	untilItWaits("Widget $NS/w: it has no status yet")
	f.patch("Widget/w", `{"status":{"conditions":[{"type":"Stalled","status":"True"}]}}`, "status")
	_, err := done()
	f.wantError(err, "Widget $NS/w (app.yaml) has failed")
	f.wantPresent("ConfigMap/old")
}

func TestACustomResourceThatGetsNoStatusCountsAfterAWhile(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.named("crd").apply(widgetCRDWithConditions())
	source := []string{widgetCRDWithConditions(), widget("w"), configMap("later", dependingOn("$NS.example.com/namespaces/$NS/Widget/w"))}
	report := f.named("crd").waiting().apply(source...)
	f.wantText(fmt.Sprint(report.Warnings), "Widget $NS/w: it has no status after 15s, so it counts as healthy")
	if created, after := f.get("Widget/w").GetCreationTimestamp(), f.get("ConfigMap/later").GetCreationTimestamp(); after.Sub(created.Time) < health.StatusGrace-time.Second {
		t.Errorf("what depends on it was created at %s, and it at %s", after, created)
	}
	if got := f.named("crd").status("Widget/w").Health; !got.Presumed() {
		t.Errorf("got %+v", got)
	}
}

func TestWhatWaitsOnPurposeBlocksNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t).within(time.Second).waiting()
	claim := func(name, class string) string {
		return yamlOf("v1", "PersistentVolumeClaim", name, "spec: {storageClassName: "+class+", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	}
	source := []string{
		yamlOf("storage.k8s.io/v1", "StorageClass", "$NS", "provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer"), claim("later", "$NS"),
		deployment("paused", "paused: true", ""), strings.Replace(job("suspended", "a"), "spec: {", "spec: {suspend: true, ", 1),
	}
	f.apply(source...)
	f.patch("PersistentVolumeClaim/later", `{"metadata":{"annotations":{"volume.kubernetes.io/selected-node":"n1"}}}`)
	f.refuse("PersistentVolumeClaim $NS/later (app.yaml) is not healthy", source...)
}
