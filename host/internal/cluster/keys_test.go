package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

func (f fixture) wantReleased(obj string) {
	f.t.Helper()
	live := f.get(obj)
	if metadata := fmt.Sprint(live.GetLabels(), live.GetAnnotations(), live.GetManagedFields()); strings.Contains(metadata, "bulkhead") ||
		strings.Contains(metadata, labelPartOf) || strings.Contains(metadata, annotationInventory) {
		f.t.Fatalf("%s still has our metadata: %s", obj, metadata)
	}
}

func TestKeptObjectIsLetGoInsteadOfDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("detach", detached), configMap("keep", annotated("cli-utils.sigs.k8s.io/on-remove", "keep")),
		configMap("annotation", annotated("jsonnet.io/prune", "disabled")), configMap("label", "labels: {jsonnet.io/prune: disabled}"), configMap("live"))
	f.patch("ConfigMap/live", `{"metadata":{"annotations":{"client.lifecycle.config.k8s.io/deletion":"detach"}}}`)
	report := f.apply(configMap("a"))
	for _, name := range []string{"detach", "keep", "annotation", "label", "live"} {
		f.change(report, "ConfigMap/"+name, Release)
		f.wantReleased("ConfigMap/" + name)
		f.wantField("ConfigMap/"+name, "v", "data", "k")
	}
	f.wantRecorded("ConfigMap/a")
}

func TestUnmanagedObjectIsNeitherCreatedUpdatedNorDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("ours"))
	f.named("other").apply(configMap("theirs"))
	same := f.untouched("ConfigMap/theirs")

	off := annotated(keyManaged, "disabled")
	source := []string{configMap("a"), configMapOf("ours", "k: new", off), configMap("absent", off), configMap("theirs", off), widget("of-no-kind", off)}
	report := f.apply(source...)
	f.change(report, "ConfigMap/ours", Release)
	f.change(report, "ConfigMap/absent", Ignore)
	f.wantReleased("ConfigMap/ours")
	f.wantField("ConfigMap/ours", "<nil>", "metadata", "annotations")
	f.wantField("ConfigMap/ours", "v", "data", "k")
	f.wantGone("ConfigMap/absent")
	f.wantIdle(source...)

	f.apply(configMap("a"))
	f.wantPresent("ConfigMap/ours")
	same()
}

func TestIgnoredMutationKeepsLiveEditsAndIsStillPruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ignore := annotated(keyMutation, "ignore")
	f.create(configMapOf("found", "k: theirs"))
	f.apply(configMap("a"), configMap("c", ignore), configMap("found", ignore))
	f.patch("ConfigMap/c", `{"data":{"k":"edited"}}`)
	f.wantIdle(configMap("a"), configMapOf("c", "k: changed", ignore), configMap("found", ignore))
	f.wantField("ConfigMap/c", "edited", "data", "k")
	f.wantField("ConfigMap/found", "theirs", "data", "k")

	f.apply(configMap("a"))
	f.wantGone("ConfigMap/c", "ConfigMap/found")
}

func TestIgnoredMutationStillCarriesAProtection(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("c"))
	f.apply(configMapOf("c", "k: changed", "annotations: {"+keyMutation+": ignore, jsonnet.io/prune: disabled}"))
	f.wantField("ConfigMap/c", "v", "data", "k")
	f.wantField("ConfigMap/c", "disabled", "metadata", "annotations", "jsonnet.io/prune")

	// What was patched on goes away again, like anything else that we set.
	f.apply(configMapOf("c", "k: changed"))
	f.wantField("ConfigMap/c", "changed", "data", "k")
	f.wantField("ConfigMap/c", "<nil>", "metadata", "annotations", "jsonnet.io/prune")
}

func TestLocalConfigIsNotApplied(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("was-applied"))
	report := f.apply(configMap("remote", annotated(keyLocalConfig, "false")), configMap("was-applied", annotated(keyLocalConfig, "true")),
		configMap("blank", annotated(keyLocalConfig, "")), widget("of-no-kind", annotated(keyLocalConfig, "yes")))
	f.change(report, "Widget/of-no-kind", Ignore)
	f.wantGone("ConfigMap/was-applied", "ConfigMap/blank")
	f.wantRecorded("ConfigMap/remote")
}

func TestBadSourceIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	f, proxy := homeless(t).through(nil)
	for document, want := range map[string]string{
		configMap("x", annotated(keyManaged, "enabled")):                           "can only be disabled",
		configMap("x", annotated(keyMutation, "ignored")):                          "can only be ignore",
		configMap("x", annotated("client.lifecycle.config.k8s.io/deletion", "no")): "can only be detach",
		configMap("x", annotated(object.SelectorKeys[0], "prod")):                  "does not evaluate selectors",
		configMap("x", annotated("configsync.gke.io/manager", ":root")):            "says who owns",
		configMap("x", "labels: {"+labelPartOf+": abc}"):                           "says who owns",
		configMap("x", "labels: {version: 2}"):                                     "metadata.labels.version is not a string",
		configMap("x", dependingOn("ConfigMap/y")):                                 "names no object",
		configMap("x", dependingOn("/namespaces/$NS/ConfigMap/absent")):            "neither in the set nor in the cluster",
		configMap("x", dependingOn("/ConfigMap/fine")):                             "neither in the set nor in the cluster",
		configMap("x", "namespace: nowhere"):                                       "add that Namespace",
		configMap("x", "namespace: a/b"):                                           "not a valid namespace",
		configMap("../x"):                                                          "may not contain '/'",
		secretOf("bulkhead-set-other", ""):                                         "kept for the parents",
		yamlOf("v1", "ConfigMap", "x", "dta: {}"):                                  ".dta: field not declared in schema",
		yamlOf("v1", "ConfigMap", "x", "data: {k: 1}"):                             "expected string",
		yamlOf("v1", "Secret", "x", "stringData: {line+of/a/key: ''}"):             "a key of its data is too long, or has other characters",
		yamlOf("v1", "Secret", "x", "data: {k: not-base64}"):                       "data.k is not base64",
		yamlOf("apps/v1beta1", "Deployment", "x", ""):                              "it does in apps/v1",
		widget("x"): "the cluster has no kind Widget",
	} {
		_, err := f.try(configMap("fine"), document)
		f.wantError(err, want)
		f.wantError(err, "(app.yaml)")
	}
	f.wantNoWrites(proxy)
}
