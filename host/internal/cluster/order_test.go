package cluster

import (
	"net/http"
	"testing"
	"time"
)

func TestInterdependentObjectsApplyInOneRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	report := f.apply(
		yamlOf("v1", "Pod", "p", "spec: {serviceAccountName: runner, priorityClassName: $NS, containers: [{name: c, image: i}]}"),
		yamlOf("v1", "ServiceAccount", "runner", ""), yamlOf("scheduling.k8s.io/v1", "PriorityClass", "$NS", "value: 1"),
		widget("w", inB), widgetCRD(), namespace("$NS-b"))
	f.wantPresent("Pod/p", "Widget/$NS-b/w")
	f.wantText(f.change(report, "Pod/p", Create).Unchecked, "ServiceAccount $NS/runner")
}

func TestNewFieldAndItsSchemaApplyInOneRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(widgetCRD(), widget("w"))
	colored := yamlOf("$NS.example.com/v1", "Widget", "w", "spec: {color: red}")
	f.refuse("field not declared", widgetCRD(), colored)
	f.apply(widgetCRD(widgetVersion("v1", true, true, sizeProperty+", color: {type: string}")), colored)
	f.wantField("Widget/w", "map[color:red]", "spec")
}

func TestDependentWaitsForHealthAndOthersDoNot(t *testing.T) {
	t.Parallel()
	f, waitsFor := newFixture(t).waits()
	finish := f.start(deployment("db", "", ""), configMap("client", dependingOn("apps/namespaces/$NS/Deployment/db")), job("independent", "i"))
	waitsFor("Deployment $NS/db")
	f.wantPresent("Job/independent")
	f.wantGone("ConfigMap/client")
	f.makeReady("db")
	_, err := finish()
	f.must(err)
	f.wantPresent("ConfigMap/client")
}

func TestUnhealthyDependencyIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t).within(200 * time.Millisecond)
	f.create(deployment("external", "", ""))
	client := configMap("client", dependingOn("apps/namespaces/$NS/Deployment/external"))
	report := f.refuse("depends on Deployment $NS/external, which is not healthy", client, configMap("next", dependingOn("/namespaces/$NS/ConfigMap/client")))
	if next := f.change(report, "ConfigMap/next", Create); next.Outcome != Skipped {
		t.Errorf("got %+v", next)
	}
	f.makeReady("external")
	f.apply(client)
}

func TestKindThatAnOperatorInstallsIsAwaited(t *testing.T) {
	t.Parallel()
	f, waitsFor := newFixture(t).waits()
	finish := f.start(configMap("operator"), widget("w", "namespace: $NS", dependingOn("/namespaces/$NS/ConfigMap/operator")))
	waitsFor("Widget $NS/w")
	f.create(widgetCRD())
	_, err := finish()
	f.must(err)
	f.wantPresent("Widget/w")
}

func TestCycleIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	on := func(name string) string { return dependingOn("/namespaces/$NS/ConfigMap/" + name) }
	f.refuse("cycle: ConfigMap $NS/b -> ConfigMap $NS/c -> ConfigMap $NS/b\n", configMap("a", on("b")), configMap("b", on("c")), configMap("c", on("b")))
	f.refuse("cycle: ConfigMap $NS/a -> ConfigMap $NS/a", configMap("a", on("a")))
	f.refuse("cycle: Namespace $NS -> ConfigMap $NS/a -> Namespace $NS", namespace("$NS", on("a")), configMap("a"))
}

func TestPruneReversesTheOrderOfApply(t *testing.T) {
	t.Parallel()
	f, proxy := newFixture(t).through(nil)
	f.apply(configMap("stays"), namespace("$NS-b"), configMap("a", inB, dependingOn("/namespaces/$NS-b/ConfigMap/z")), configMap("z", inB),
		deployment("web", "", "", inB), widget("w"), widgetCRD(), yamlOf("v1", "ServiceAccount", "sa", "", inB))
	f.wantOrder(proxy, http.MethodPatch, "/namespaces/$NS-b", "/sa", "/z", "/a", "/web", "/w")
	f.apply(configMap("stays"))
	f.wantOrder(proxy, http.MethodDelete, "/w", "/web", "/a", "/z", "/sa", "/namespaces/$NS-b")
}

func TestDependencyOutlastsItsDependents(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	user := configMap("user", dependingOn("/namespaces/$NS/ConfigMap/base"), "finalizers: [example.com/hold]")
	f.apply(configMap("a"), configMap("base"), user)
	f.wantText(f.change(f.apply(configMap("a"), user), "ConfigMap/base", Keep).Note, "ConfigMap $NS/user depends on it")

	f, waitsFor := f.waits()
	finish := f.start(configMap("a"))
	waitsFor("ConfigMap $NS/user to go")
	f.wantPresent("ConfigMap/base")
	f.patch("ConfigMap/user", `{"metadata":{"finalizers":null}}`)
	_, err := finish()
	f.must(err)
	f.wantRecorded("ConfigMap/a")
}
