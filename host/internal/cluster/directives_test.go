package cluster

import "testing"

const keyHelmHook = "helm.sh/hook"

func TestOtherToolsMarksKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	const flux, argo = "kustomize.toolkit.fluxcd.io/", "argocd.argoproj.io/"
	f := newFixture(t)
	source := func(value string) []string {
		marked := func(name, meta string) string { return configMapOf(name, "k: "+value, meta) }
		return []string{
			marked("ignored", annotated(flux+"ssa", "ignore")), marked("disabled", "labels: {"+flux+"reconcile: disabled}"), marked("skipped", annotated(argo+"hook", "Skip")),
			marked("on-failure", annotated(argo+"hook", "SyncFail,PostDelete")), marked("on-delete", annotated(keyHelmHook, "pre-delete")),
			marked("on-sync", annotated(argo+"hook", "PostSync")), marked("on-test", "annotations: {"+argo+"hook: PostSync, "+keyHelmHook+": test}"),
			marked("once", annotated(flux+"ssa", "IfNotPresent")), marked("unrepaired", annotated("helm.toolkit.fluxcd.io/driftDetection", "disabled")),
			marked("unpruned", annotated(argo+"sync-options", "Validate=false, Prune=false")), marked("undeleted", annotated(argo+"sync-options", "Delete=confirm")),
			marked("pruned", annotated(argo+"sync-options", "PruneLast=true")), marked("paused", "labels: {}"),
		}
	}
	f.apply(source("one")...)
	f.wantGone("ConfigMap/ignored", "ConfigMap/disabled", "ConfigMap/skipped", "ConfigMap/on-failure", "ConfigMap/on-delete", "ConfigMap/on-test")
	f.wantPresent("ConfigMap/on-sync")

	f.patch("ConfigMap/unrepaired", `{"data":{"k":"fixed"}}`)
	f.patch("ConfigMap/paused", `{"metadata":{"annotations":{"`+flux+`reconcile":"disabled"}},"data":{"k":"fixed"}}`)
	f.change(f.apply(source("one")...), "ConfigMap/paused", Ignore)
	f.wantField("ConfigMap/unrepaired", "fixed", "data", "k")

	f.apply(source("two")...)
	for name, value := range map[string]string{"unrepaired": "two", "once": "one", "paused": "fixed"} {
		f.wantField("ConfigMap/"+name, value, "data", "k")
	}
	f.patch("ConfigMap/paused", `{"metadata":{"annotations":{"`+flux+`reconcile":null}}}`)
	f.apply(source("two")...)
	f.wantField("ConfigMap/paused", "two", "data", "k")

	f.apply(configMap("other"))
	f.wantPresent("ConfigMap/unpruned", "ConfigMap/undeleted")
	f.wantGone("ConfigMap/pruned", "ConfigMap/once")
}

func TestCopiesAndPodsThatAreGoingDoNotKeepANamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const inOther = "namespace: $NS-other"
	f.apply(configMap("a"), namespace("$NS-other"))
	f.create(configMap("istio-ca-root-cert", inOther), configMap("bundle", inOther, "labels: {trust.cert-manager.io/bundle: b}"), yamlOf("v1", "ServiceAccount", "default", "", inOther),
		yamlOf("v1", "Pod", "p", "spec: {nodeName: n1, containers: [{name: a, image: a}]}", inOther))
	f.wantText(f.change(f.apply(configMap("a")), "Namespace/$NS-other", Keep).Note, "it still holds Pod $NS-other/p")
	f.remove("Pod/$NS-other/p")
	if !f.change(f.apply(configMap("a")), "Namespace/$NS-other", Remove).Lingering {
		t.Error("it is reported as gone, and no controller has finished it")
	}
}

func TestObjectIsDeletedAlthoughItsVersionIsRetiredInTheSameRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := func(name string) string { return yamlOf("$NS.example.com/v0", "Widget", name, "") }
	f.apply(widgetCRD(widgetVersion("v0", true, true, sizeProperty)), old("kept"), old("dropped"))
	f.apply(widgetCRD(widgetVersion("v0", false, false, sizeProperty), widgetVersion("v1", true, true, sizeProperty)), widget("kept"))
	f.wantPresent("Widget/kept")
	f.wantGone("Widget/dropped")
}
