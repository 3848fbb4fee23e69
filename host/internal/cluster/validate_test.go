package cluster

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
)

func TestDiffOfWhatTheServerCannotCheckYetSaysSoAndWritesNothing(t *testing.T) {
	t.Parallel()
	f, proxy := homeless(t).through(nil)
	report := f.diff(namespace("$NS-b"), configMap("c", inB), widgetCRD(), widget("w"))
	for name, reason := range map[string]string{"ConfigMap/c": "Namespace $NS-b does not exist yet", "Widget/w": "does not serve it yet"} {
		change := f.change(report, name, Create)
		f.wantText(change.Unchecked, reason)
		f.wantText(change.Diff, "+kind: "+change.ID.Kind)
	}
	if crd := f.change(report, widgetCRDName, Create); crd.Unchecked != "" {
		t.Errorf("the CRD can be checked: %s", crd.Unchecked)
	}
	f.change(report, "Namespace/$NS", Create)
	f.wantNoWrites(proxy)
}

func TestOneInvalidObjectStopsTheRunBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("old"))
	f, proxy := f.through(nil)
	for document, want := range map[string]string{
		deployment("web", "replicas: -1", ""):                                     "spec.replicas",
		deployment("web", "replicas: -1", "", dependingOn("/Namespace/$NS-b")):    "spec.replicas",
		deployment("web", "replica: 1", "", inB):                                  "field not declared",
		yamlOf("v1", "Pod", "a", "spec: {containers: [{name: c, image: image}]}"): `serviceaccount "default" not found`,
	} {
		f.refuse(want, configMapOf("a", "k: new"), configMap("new"), namespace("$NS-b"), yamlOf("v1", "ServiceAccount", "a", ""), document)
	}
	f.wantNoWrites(proxy)
}

func TestObjectsInANewHomeAreValidatedBeforeAnyIsWritten(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.refuse("spec.replicas", configMap("a"), deployment("web", "replicas: -1", ""))
	f.wantGone("ConfigMap/a", "Secret/bulkhead-set-app")

	f.apply(configMap("a"))
	f.wantRecorded("Namespace/$NS", "ConfigMap/a")
}

func TestFailureSparesIndependentObjectsAndStopsThePrune(t *testing.T) {
	t.Parallel()
	f := newFixture(t).with(func(o *Options) { o.NoValidate = true })
	f.apply(configMap("old"))
	report := f.refuse("nothing was pruned", configMapOf("bad", `"not a key": v`), deployment("independent", "", ""),
		deployment("dependent", "", "", dependingOn("/namespaces/$NS/ConfigMap/bad")))
	f.wantPresent("Deployment/independent", "ConfigMap/old")
	f.wantGone("Deployment/dependent")
	if old := f.change(report, "ConfigMap/old", Remove); old.Outcome != Skipped {
		t.Errorf("got %+v", old)
	}

	// What the failed run did create is tracked.
	f.apply(configMap("other"))
	f.wantGone("Deployment/independent", "ConfigMap/old")
	f.wantRecorded("ConfigMap/other")
}

func TestTransientErrorsAreRetried(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("old"))
	var seen sync.Map
	codes := []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable}
	flaky, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		n := r.N
		r.N = 0
		if _, again := seen.LoadOrStore(r, true); !again {
			w.WriteHeader(codes[n%len(codes)])
			return
		}
		forward(w)
	})
	flaky.apply(configMapOf("a", "k: new"), configMap("new"))
	f.wantField("ConfigMap/a", "new", "data", "k")
	f.wantGone("ConfigMap/old")
	f.wantRecorded("ConfigMap/a", "ConfigMap/new")
}

func TestServerWarningIsReportedOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	report := f.apply(yamlOf("v1", "Endpoints", "a", ""), yamlOf("v1", "Endpoints", "b", ""))
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "deprecated") {
		t.Errorf("got %q", report.Warnings)
	}
}

func TestValuesArriveExactly(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	source := []string{
		configMapOf("a", `k: "\x7f\x85\u2028\ufeff\U0001F600<>&\t\0"`), widgetCRD(),
		yamlOf("$NS.example.com/v1", "Widget", "w", "spec: {size: 9007199254740993}"),
		yamlOf(groupRBAC+"/v1", "ClusterRole", `"$NS:odd name?#"`, ""),
	}
	f.apply(source...)
	f.wantField("ConfigMap/a", "\x7f\u0085\u2028\ufeff\U0001F600<>&\t\x00", "data", "k")
	f.wantField("Widget/w", "9007199254740993", "spec", "size")
	f.wantPresent("ClusterRole/$NS:odd name?#")
	f.wantIdle(source...)
}

func TestObjectExportedFromAClusterApplies(t *testing.T) {
	t.Parallel()
	origin := newFixture(t)
	origin.kubectl(deployment("web", "", ""), "apply", "-f", "-")
	exported := origin.kubectl("", "get", "deployment", "web", "-o", "yaml", "--show-managed-fields")
	f := newFixture(t)
	exported = strings.ReplaceAll(exported, "namespace: "+origin.ns, "namespace: $NS")
	f.apply(exported)
	f.wantField("Deployment/web", "<nil>", "metadata", "annotations", secret.LastApplied)
	f.makeReady("web")
	f.wantIdle(exported)
}
