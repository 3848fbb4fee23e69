package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/bulkhead/bulkhead/internal/problem"
)

func claim(name string, meta ...string) string {
	return yamlOf("v1", "PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}", meta...)
}

// bind writes the status that the volume binder would give a claim.
func (f fixture) bind(name string) {
	f.t.Helper()
	f.patch("PersistentVolumeClaim/"+name, `{"status":{"phase":"Bound"}}`, "status")
}

// ownedBy returns the metadata that makes live objects the owners of another. The first is its controller.
func (f fixture) ownedBy(owners ...string) string {
	f.t.Helper()
	references := ""
	for i, owner := range owners {
		live := f.get(owner)
		references += fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: %t}, ", live.GetAPIVersion(), live.GetKind(), live.GetName(), live.GetUID(), i == 0)
	}
	return "ownerReferences: [" + references + "]"
}

// wantGuarded wants a refusal by a guard, with no write.
func (f fixture) wantGuarded(text string, documents ...string) {
	f.t.Helper()
	f, proxy := f.through(nil)
	_, err := f.try(documents...)
	if f.wantError(err, text); !errors.Is(err, problem.Guard) {
		f.t.Errorf("%v is no guard's", err)
	}
	f.wantNoWrites(proxy)
}

func statefulSet(name, whenDeleted string) string {
	return yamlOf("apps/v1", "StatefulSet", name, "spec: {selector: {matchLabels: {app: db}}, persistentVolumeClaimRetentionPolicy: {whenDeleted: "+whenDeleted+"}, "+
		"template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}, "+
		"volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}")
}

func TestOnlyABoundClaimNeedsLeaveToBePruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), claim("data"), claim("unbound"), claim("kept", detached))
	f.bind("data")
	f.bind("kept")
	f.apply(configMap("a"), claim("data"))
	f.wantGone("PersistentVolumeClaim/unbound")
	f.wantGuarded("destroy stored data: PersistentVolumeClaim $NS/data\n", configMap("a"), claim("renamed"))
	f.allowing(1).apply(configMap("a"), claim("renamed"))
	f.wantGone("PersistentVolumeClaim/data")
	f.wantPresent("PersistentVolumeClaim/kept")
}

func TestABoundVolumeNeedsLeaveToBePruned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	volume := func(name string) string {
		return yamlOf("v1", "PersistentVolume", name, "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, persistentVolumeReclaimPolicy: Delete, csi: {driver: example.com, volumeHandle: a}}")
	}
	f.apply(configMap("a"), volume("$NS-bound"), volume("$NS-free"))
	f.patch("PersistentVolume/$NS-bound", `{"status":{"phase":"Bound"}}`, "status")
	f.apply(configMap("a"), volume("$NS-bound"))
	f.wantGuarded("destroy stored data: PersistentVolume $NS-bound", configMap("a"))
}

func TestAClaimThatGoesWithItsOwnersCounts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	all := []string{configMap("a"), configMap("shared"), deployment("web", "", ""), widgetCRD(), widget("db"), yamlOf(groupRBAC+"/v1", "ClusterRole", "$NS", "")}
	f.apply(all...)
	f.create(configMap("between", f.ownedBy("Widget/db")), configMap("foreign"), yamlOf("v1", "ServiceAccount", "default", ""))
	f.create(pod("web-1", "", f.ownedBy("Deployment/web")))
	f.create(claim("deep", f.ownedBy("ConfigMap/between")), claim("wide", f.ownedBy("ClusterRole/$NS")),
		claim("half", f.ownedBy("ConfigMap/shared", "ConfigMap/foreign")), claim("web-1-scratch", f.ownedBy("Pod/web-1")))
	for _, name := range []string{"deep", "wide", "half", "web-1-scratch"} {
		f.bind(name)
	}
	f.wantGuarded("PersistentVolumeClaim $NS/deep (with Widget $NS/db)", all[0], all[1], all[2], all[3], all[5])
	f.wantGuarded("PersistentVolumeClaim $NS/wide (with ClusterRole $NS)", all[:5]...)
	// A claim with another owner stays, and a Pod's scratch space is no stored data.
	f.apply(all[0], all[3], all[4], all[5])
	f.wantGone("ConfigMap/shared", "Deployment/web")
}

func TestTheClaimsOfAStatefulSetCountIfItDeletesThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(list(tenantRights, claim("data-db-0"), claim("data-log-0"))...)
	f.bind("data-db-0")
	f.bind("data-log-0")
	f.apply(configMap("a"), statefulSet("db", "Delete"), statefulSet("log", "Retain"), statefulSet("new", "Delete"))
	f.apply(configMap("a"), statefulSet("db", "Delete"))
	f.wantGuarded("PersistentVolumeClaim $NS/data-db-0 (with StatefulSet $NS/db)", configMap("a"))

	f.kubectl("", "patch", "role", "tenant", "--type=json", "-p", `[{"op":"add","path":"/rules/4/resources/-","value":"statefulsets"}]`)
	tenant := f.asTenant()
	f.eventually("the tenant is refused", func() bool { _, err := tenant.try(configMap("a")); return errors.Is(err, problem.Guard) })
	tenant.refuse("the claims of StatefulSet $NS/db", configMap("a"))
}

func TestTheClaimsThatAPrunedKustomizationAppliedCount(t *testing.T) {
	t.Parallel()
	f, elsewhere := newFixture(t), newFixture(t)
	crd := yamlOf("apiextensions.k8s.io/v1", "CustomResourceDefinition", "kustomizations.kustomize.toolkit.fluxcd.io",
		"spec: {group: kustomize.toolkit.fluxcd.io, scope: Namespaced, names: {kind: Kustomization, plural: kustomizations}, versions: ["+widgetVersion("v1", true, true, sizeProperty)+"]}")
	kustomization := func(name string) string { return yamlOf("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "") }
	f.apply(crd, kustomization("db"), kustomization("web"))
	elsewhere.create(claim("data", "labels: {kustomize.toolkit.fluxcd.io/name: db, kustomize.toolkit.fluxcd.io/namespace: "+f.ns+"}"))
	elsewhere.bind("data")
	f.apply(crd, kustomization("db"))
	f.wantGuarded("PersistentVolumeClaim "+elsewhere.ns+"/data (with Kustomization $NS/db)", crd)
}

func TestAClaimThatIsBoundDuringTheRunIsSpared(t *testing.T) {
	t.Parallel()
	for _, moment := range [][2]string{{http.MethodPatch, "/b"}, {http.MethodDelete, "/data"}} {
		f := newFixture(t)
		f.apply(configMap("a"), claim("data"))
		racing, _ := f.through(before(moment[0], moment[1], func() { f.bind("data") }))
		racing.refuse("would now destroy stored data", configMap("a"), configMap("b"))
		f.wantPresent("PersistentVolumeClaim/data")
		f.wantRecorded("ConfigMap/a", "ConfigMap/b", "PersistentVolumeClaim/data")
	}
}

func TestForceSparesTheOwnerOfABoundClaim(t *testing.T) {
	t.Parallel()
	f := newFixture(t).forcing()
	f.apply(job("load", "one"))
	f.create(claim("data", f.ownedBy("Job/load")))
	f.bind("data")
	f.refuse("can lose data", job("load", "two"))
}

func TestAClaimThatGoesWithItsNamespaceCounts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), yamlOf(groupRBAC+"/v1", "ClusterRole", "$NS", ""))
	f.create(yamlOf("v1", "Namespace", "$NS-tenant", "", f.ownedBy("ClusterRole/$NS")))
	f.kubectl(claim("data", "namespace: $NS-tenant"), "create", "-n", "$NS-tenant", "-f", "-")
	f.kubectl("", "patch", "-n", "$NS-tenant", "pvc", "data", "--subresource=status", "--type=merge", "-p", `{"status":{"phase":"Bound"}}`)
	f.wantGuarded("PersistentVolumeClaim $NS-tenant/data (with ClusterRole $NS)", configMap("a"))
}
