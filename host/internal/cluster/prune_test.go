package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

func TestObjectSurvivesAChangeOfVersion(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(widgetCRD(), widget("w"))
	same := f.sameUID("Widget/w")
	next := []string{
		widgetCRD(widgetVersion("v1", true, false, sizeProperty), widgetVersion("v2", true, true, sizeProperty)),
		strings.Replace(widget("w"), "/v1", "/v2", 1),
	}
	f.change(f.apply(next...), "Widget/w", Update)
	same()
	f.wantRecorded(widgetCRDName, "Widget/w")
}

func TestObjectSurvivesAChangeOfGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const event = `eventTime: "2026-01-02T03:04:05.000000Z", reportingInstance: i, action: a, reason: r, type: Normal, `
	f.apply(yamlOf("v1", "Event", "e", event+"reportingComponent: example.com/c, involvedObject: {namespace: $NS}"))
	same := f.sameUID("Event/e")
	f.apply(yamlOf("events.k8s.io/v1", "Event", "e", event+"reportingController: example.com/c, regarding: {namespace: $NS}"))
	same()
	f.wantRecorded("Event/e")
}

// copyOf returns a ConfigMap with all the labels and annotations of another.
func (f fixture) copyOf(original, name string) string {
	live := f.get("ConfigMap/" + original)
	entries := func(values map[string]string) (text string) {
		for key, value := range values {
			text += fmt.Sprintf("%s: %q, ", key, value)
		}
		return text
	}
	return configMap(name, "labels: {"+entries(live.GetLabels())+"}", "annotations: {"+entries(live.GetAnnotations())+"}")
}

func TestCopyWithOurMarksIsNotPruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("b"), configMap("original"))
	// One copy has a new name. The other has a name that the inventory knows.
	f.remove("ConfigMap/b")
	f.create(f.copyOf("original", "copy"), f.copyOf("original", "b"))
	checks := []func(){f.untouched("ConfigMap/copy"), f.untouched("ConfigMap/b")}

	f.apply(configMap("a"))
	f.wantGone("ConfigMap/original")
	for _, check := range checks {
		check()
	}
	f.wantRecorded("ConfigMap/a")
}

func TestStrayNamespaceDoesNotChangeAClusterScopedIdentity(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	role := func(meta ...string) string {
		return yamlOf(groupRBAC+"/v1", "ClusterRole", "$NS", "rules: []", meta...)
	}
	f.apply(role("namespace: stray"))
	same := f.untouched("ClusterRole/$NS")
	f.wantIdle(role())
	f.wantIdle(role("namespace: other"))
	same()
	f.refuse("declared twice", role(), role("namespace: stray"))
	f.refuse("declared twice", configMap("a"), configMap("a", "namespace: $NS"))
}

func TestFailedDiscoveryBlocksThePrune(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("b"), yamlOf(groupRBAC+"/v1", "ClusterRole", "$NS", ""))
	broken, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if r.Path == "/apis/"+groupRBAC+"/v1" {
			w.WriteHeader(http.StatusNotImplemented)
			return
		}
		forward(w)
	})
	_, err := Plan(f.ctx, broken.client, f.set, f.objects(configMap("a")), f.opts)
	f.wantError(err, "cannot tell whether it still exists")
	broken.refuse("cannot tell whether it still exists", configMap("a"), configMap("new"))
	f.wantPresent("ConfigMap/b", "ClusterRole/$NS", "ConfigMap/new")

	f.apply(configMap("a"))
	f.wantGone("ConfigMap/b", "ClusterRole/$NS", "ConfigMap/new")
}

func TestRefusedDeleteStaysInTheInventory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("guarded"), configMap("free"))
	f.enforce("DELETE", "guarded")
	f.refuse("immutable by policy", configMap("a"))
	f.wantGone("ConfigMap/free")
	f.wantRecorded("ConfigMap/a", "ConfigMap/guarded")

	f.remove("ValidatingAdmissionPolicyBinding/$NS")
	f.eventually("the policy is lifted", func() bool { return !f.denies("DELETE", "guarded") })
	f.apply(configMap("a"))
	f.wantGone("ConfigMap/guarded")
	f.wantRecorded("ConfigMap/a")
}

func TestObjectWithAFinalizerStaysRecordedUntilItIsGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("slow", "finalizers: [example.com/hold]"))
	f.change(f.apply(configMap("a")), "ConfigMap/slow", Remove)
	f.wantRecorded("ConfigMap/a", "ConfigMap/slow")
	f.wantIdle(configMap("a"))
	f.patch("ConfigMap/slow", `{"metadata":{"finalizers":null}}`)
	f.apply(configMap("a"))
	f.wantRecorded("ConfigMap/a")
}

func TestLastObjectOfANamespaceAndOfASetIsPruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(namespace("$NS-b"))
	f.apply(configMap("a"), secretOf("s", "k: v"), configMap("b", "namespace: $NS-b"))
	f.apply(configMap("a"))
	f.wantGone("ConfigMap/$NS-b/b", "Secret/s")
	f.allowing(1).apply()
	f.wantGone("ConfigMap/a")
	f.wantRecorded()
	f.wantIdle()
}

func TestKindWhoseCRDIsGoneCountsAsDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.named("crd").apply(widgetCRD(), widget("probe"))
	f.apply(configMap("a"), widget("w"), widget("w2"), widget("w3"))
	f.kubectl("", "delete", "crd", "widgets.$NS.example.com")
	f.eventually("the kind is gone", func() bool {
		_, err := admin.Discover().FindAnyVersion(f.ctx, groupKind(f.objects(widget("w"))[0].ID()).WithVersion("v1"))
		return err != nil
	})
	watched, proxy := f.through(nil)
	watched.apply(configMap("a"))
	f.wantRecorded("ConfigMap/a")
	if reads := filter(proxy.Requests(), func(r testcluster.Request) bool { return strings.Contains(r.Path, "/customresourcedefinitions/") }); len(reads) != 1 {
		t.Errorf("the CRD is read %d times", len(reads))
	}
}

func TestKindThatIsNotServedDoesNotCountAsDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.named("crd").apply(widgetCRD(), widget("probe"))
	f.apply(configMap("a"), widget("w"), widget("w2"))
	f.patch(widgetCRDName, `{"spec":{"versions":[{"name":"v1","served":false,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`)
	f.eventually("the kind is not served", func() bool {
		_, err := admin.Discover().Find(f.ctx, groupKind(f.objects(widget("w"))[0].ID()).WithVersion("v1"))
		return err != nil
	})
	f.refuse("cannot tell whether it still exists", configMap("a"))
	f.wantRecorded("ConfigMap/a", "Widget/w", "Widget/w2")

	// One who may not read the CRD cannot tell this from its removal. The entries stay, and hold up no other prune.
	f.create(tenantRights...)
	tenant := f.asTenant()
	f.wantText(f.change(tenant.apply(configMap("b")), "Widget/w", Keep).Note, "its kind is not served")
	f.wantRecorded("ConfigMap/b", "Widget/w", "Widget/w2")
	_, err := Delete(f.ctx, tenant.client, f.set, DeleteOptions{})
	f.wantError(err, "--orphan")
	f.wantRecorded("Widget/w", "Widget/w2")
	tenant.delete(DeleteOptions{Orphan: true})
	f.wantGone(parentName)
}

func TestAProxysNotFoundDropsNoEntry(t *testing.T) {
	t.Parallel()
	for _, lost := range []func(testcluster.Request) bool{
		func(r testcluster.Request) bool {
			return r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/web")
		},
		func(r testcluster.Request) bool { return strings.Contains(r.Path, "/deployments") },
		func(r testcluster.Request) bool { return strings.HasPrefix(r.Path, "/apis/apps") },
	} {
		f := newFixture(t)
		f.apply(configMap("a"), deployment("web", "", ""))
		misled, _ := f.through(func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
			if lost(r) {
				http.Error(w, "no route", http.StatusNotFound)
			} else {
				forward(w)
			}
		})
		misled.refuse("404", configMap("a"))
		f.wantRecorded("ConfigMap/a", "Deployment/web")
		f.apply(configMap("a"))
		f.wantGone("Deployment/web")
	}
}

// A dead APIService spoils discovery for every Namespace, so this runs alone.
func TestUnavailableAPIDoesNotCountAsDeleted(t *testing.T) {
	f := newFixture(t)
	f.named("crd").apply(widgetCRD(), widget("probe"))
	f.named("spaces").apply(configMap("x"), namespace("$NS-b"))
	f.apply(configMap("a"), widget("w"))

	const apiService = "APIService/v1.$NS.example.com"
	f.eventually("the CRD has its APIService", func() bool { return f.live(apiService) != nil })
	f.patch(apiService, `{"metadata":{"labels":null},"spec":{"insecureSkipTLSVerify":true,"service":{"namespace":"$NS","name":"absent"}}}`)
	available := func() bool { _, err := witnessList(f, "Widget"); return err == nil }
	f.eventually("the API is down", func() bool { return !available() })
	defer func() {
		f.patch(apiService, `{"spec":{"insecureSkipTLSVerify":null,"service":null}}`)
		f.eventually("the API is back", available)
	}()

	spaces := f.named("spaces").start(configMap("x"))
	f.refuse("is unavailable", configMap("a"))
	f.wantRecorded("ConfigMap/a", "Widget/w")
	report, err := spaces()
	f.must(err)
	f.wantText(f.change(report, "Namespace/$NS-b", Keep).Note, "could not be checked")
	f.wantPresent("Namespace/$NS-b")
}

func TestObjectThatChangesBeforeItsDeleteIsJudgedAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		meddle func(fixture)
		want   Action
	}{
		"marked as kept": {func(f fixture) { f.patch("ConfigMap/b", `{"metadata":{"labels":{"jsonnet.io/prune":"disabled"}}}`) }, Release},
		"recreated":      {func(f fixture) { f.remove("ConfigMap/b"); f.create(configMap("b")) }, Keep},
		"adopted":        {func(f fixture) { f.named("other").adopting().apply(configMap("b")) }, Keep},
		"merely edited":  {func(f fixture) { f.patch("ConfigMap/b", `{"data":{"x":"y"}}`) }, Remove},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.apply(configMap("a"), configMap("b"))
			racing, _ := f.through(before(http.MethodDelete, "/configmaps/b", func() { test.meddle(f) }))
			f.change(racing.apply(configMap("a")), "ConfigMap/b", test.want)
			if gone := f.live("ConfigMap/b") == nil; gone != (test.want == Remove) {
				t.Errorf("gone is %t", gone)
			}
			f.wantRecorded("ConfigMap/a")
		})
	}
}

func TestObjectThatAnotherHasClaimedIsNotPruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(configMap("boss"))
	owner := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","name":"boss","uid":%q}`, f.get("ConfigMap/boss").GetUID())
	f.apply(configMap("a"), configMap("owned"), configMap("flux"),
		configMap("declared-owner", "ownerReferences: ["+owner+"]"), configMap("declared-flux", "labels: {kustomize.toolkit.fluxcd.io/name: x}"))
	f.patch("ConfigMap/owned", `{"metadata":{"ownerReferences":[`+owner+`]}}`)
	f.patch("ConfigMap/flux", `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"apps"}}}`)

	report := f.apply(configMap("a"))
	f.wantText(f.change(report, "ConfigMap/owned", Release).Note, "ConfigMap boss")
	f.wantText(f.change(report, "ConfigMap/flux", Release).Note, "Flux Kustomization apps")
	f.wantPresent("ConfigMap/owned", "ConfigMap/flux")
	f.wantGone("ConfigMap/declared-owner", "ConfigMap/declared-flux")
}

func TestPruneCanBeLeftForLater(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("b"))
	f.change(f.with(func(o *Options) { o.NoPrune = true }).apply(configMap("a")), "ConfigMap/b", Keep)
	f.wantPresent("ConfigMap/b")
	f.apply(configMap("a"))
	f.wantGone("ConfigMap/b")
}

func TestRenamedServiceNamesWhatHoldsItsPort(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{
		"port":    "type: NodePort, ports: [{port: 80, nodePort: 30021}]",
		"address": "clusterIP: 10.0.0.21, ports: [{port: 80}]",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			service := func(name string) string { return yamlOf("v1", "Service", name, "spec: {"+spec+"}") }
			f.apply(service("old"), configMap("a"))
			f.refuse("Service $NS/old is in the way", service("new"))
			f.wantPresent("Service/old", "ConfigMap/a")

			early, proxy := f.with(func(o *Options) { o.PruneFirst = true }).through(nil)
			early.apply(service("new"))
			f.wantPresent("Service/new")
			f.wantGone("Service/old", "ConfigMap/a")
			writes := filter(proxy.Requests(), testcluster.Request.IsMemberWrite)
			if last := writes[len(writes)-1]; !strings.HasSuffix(last.Path, "/configmaps/a") {
				t.Errorf("only the Service may go early: %+v", writes)
			}
			f.allowing(1).apply()
		})
	}
}
