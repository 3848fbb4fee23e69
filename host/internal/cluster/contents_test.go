package cluster

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

const inB = "namespace: $NS-b"

func TestNamespaceThatHoldsDeclaredObjectsOrTheParentStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(namespace("$NS"), namespace("$NS-b"), configMap("c", inB))
	report := f.apply(configMap("c", inB))
	f.wantText(f.change(report, "Namespace/$NS-b", Keep).Note, "still declared")
	f.wantText(f.change(report, "Namespace/$NS", Keep).Note, "parent")
	f.wantPresent("Namespace/$NS", "Namespace/$NS-b", "ConfigMap/$NS-b/c")
	f.wantIdle(configMap("c", inB))

	f.apply(configMap("other"))
	f.wantGone("Namespace/$NS-b")
	f.wantPresent("Namespace/$NS")
}

func TestNamespaceAndCRDThatHoldForeignObjectsStay(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), namespace("$NS-b"), configMap("ours", inB), widgetCRD(), widget("ours"))
	f.create(configMap("theirs", inB))
	f.named("other").apply(widget("theirs"))

	report := f.apply(configMap("a"))
	f.wantText(f.change(report, "Namespace/$NS-b", Keep).Note, "ConfigMap $NS-b/theirs")
	f.wantText(f.change(report, widgetCRDName, Keep).Note, "Widget $NS/theirs")
	f.wantPresent("Namespace/$NS-b", widgetCRDName, "ConfigMap/$NS-b/theirs", "Widget/theirs")
	f.wantGone("ConfigMap/$NS-b/ours", "Widget/ours")

	f.remove("ConfigMap/$NS-b/theirs")
	f.remove("Widget/theirs")
	f.apply(configMap("a"))
	f.wantGone("Namespace/$NS-b", widgetCRDName)
}

func TestFixturesAndDescendantsDoNotHoldANamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), namespace("$NS-b"), deployment("web", "", "", inB))
	childOf := func(kind, name string) string {
		owner := f.get(kind + "/$NS-b/" + name)
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]", owner.GetAPIVersion(), kind, name, owner.GetUID())
	}
	f.create(configMap("kube-root-ca.crt", inB), yamlOf("v1", "ServiceAccount", "default", "", inB),
		yamlOf("v1", "Event", "e", "involvedObject: {namespace: $NS-b}", inB), configMap("child", inB, childOf("Deployment", "web")))
	f.kubectl(yamlOf("v1", "Endpoints", "web", ""), "create", "-n", "$NS-b", "-f", "-")
	f.create(configMap("grandchild", inB, childOf("ConfigMap", "child")))

	// The garbage collector may take the middle of the chain first.
	racing, _ := f.through(before(http.MethodDelete, "/deployments/web", func() { f.remove("ConfigMap/$NS-b/child") }))
	f.change(racing.apply(configMap("a")), "Namespace/$NS-b", Remove)
	f.wantGone("Namespace/$NS-b")
}

func TestKindThatGoesWhileANamespaceIsCheckedDoesNotHoldIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.named("crd").apply(widgetCRD(), widget("probe"))
	f.apply(configMap("a"), namespace("$NS-b"))
	racing, _ := f.through(before(http.MethodGet, f.expand("/$NS.example.com/v1/namespaces/$NS-b/widgets"), func() {
		f.remove(widgetCRDName)
		f.eventually("the kind is gone", func() bool { _, err := witnessList(f, "Widget"); return err != nil })
	}))
	f.change(racing.apply(configMap("a")), "Namespace/$NS-b", Remove)
}

func TestKeptObjectHoldsItsNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), namespace("$NS-b"), configMap("precious", inB, detached))
	f.change(f.apply(configMap("a")), "Namespace/$NS-b", Keep)
	f.wantPresent("Namespace/$NS-b", "ConfigMap/$NS-b/precious")
}

func TestObjectThatArrivesDuringThePruneHoldsItsNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), namespace("$NS-b"), configMap("ours", inB))
	racing, _ := f.through(before(http.MethodDelete, "/configmaps/ours", func() { f.create(configMap("late", inB)) }))
	f.change(racing.apply(configMap("a")), "Namespace/$NS-b", Keep)
	f.wantPresent("Namespace/$NS-b")
}

func TestSystemNamespaceIsNeverDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), namespace("kube-node-lease"), namespace("gatekeeper-system"))
	report := f.apply(configMap("a"))
	for _, name := range []string{"Namespace/kube-node-lease", "Namespace/gatekeeper-system"} {
		f.change(report, name, Release)
		f.wantField(name, "<nil>", "metadata", "labels", labelPartOf)
	}
}

// A dead APIService spoils discovery for every Namespace, so this runs alone.
func TestOwnDeadAPIServiceDoesNotHoldANamespace(t *testing.T) {
	f := newFixture(t)
	extension := yamlOf("apiregistration.k8s.io/v1", "APIService", "v1.$NS.example.com",
		"spec: {group: $NS.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: $NS-b, name: absent}}")
	defer f.remove("APIService/v1.$NS.example.com")
	f.waiting().within(200*time.Millisecond).refuse("APIService v1.$NS.example.com (app.yaml) is not healthy", configMap("a"), namespace("$NS-b"), extension)
	f.apply(configMap("a"))
	f.wantGone("Namespace/$NS-b")
}

func TestCRDStaysWhileItsObjectsAreDeclaredAndGoesWithThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), namespace("$NS-b"), widgetCRD(), widget("w", inB))
	f.wantText(f.change(f.apply(configMap("a"), namespace("$NS-b"), widget("w", inB)), widgetCRDName, Keep).Note, "Widget $NS-b/w, which is still declared")
	f.wantPresent("Widget/$NS-b/w")
	f.apply(configMap("a"))
	f.wantGone(widgetCRDName, "Namespace/$NS-b")
}
