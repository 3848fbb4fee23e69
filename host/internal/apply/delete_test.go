package apply

import (
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/host/internal/kube"
)

func (f fixture) delete(opts DeleteOptions) *Report {
	f.t.Helper()
	report, err := Delete(f.ctx, f.client, f.set, opts)
	f.must(err)
	return report
}

func TestDeleteRemovesTheNamespaceThatApplyCreatedLast(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.change(f.apply(list(configMaps(12), deployment("web", "", ""))...), "Namespace/$NS", Create)
	f.wantIdle(list(configMaps(12), deployment("web", "", ""))...)

	f, proxy := f.through(nil)
	f.change(f.delete(DeleteOptions{DryRun: true}), "Namespace/$NS", Remove)
	_, err := Delete(f.ctx, f.client, f.set, DeleteOptions{AllowDeletes: new(3)})
	f.wantError(err, "--allow-deletes allows 3")
	f.wantNoWrites(proxy)

	f.delete(DeleteOptions{})
	f.wantOrder(proxy, http.MethodDelete, "/web", "/c0", "/secrets/bulkhead-set-app", "/namespaces/$NS")
	f.wantGone("Namespace/$NS", "Secret/bulkhead-set-app", "Lease/bulkhead-set-app", "ConfigMap/c11")
}

func TestDeleteSparesWhatAPruneWould(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.apply(configMap("a"), configMap("kept", detached))
	f.delete(DeleteOptions{})
	f.wantReleased("ConfigMap/kept")
	f.wantReleased("Namespace/$NS")
	f.wantGone("ConfigMap/a", "Secret/bulkhead-set-app")

	existing := newFixture(t)
	existing.apply(configMap("a"))
	existing.delete(DeleteOptions{})
	existing.wantPresent("Namespace/$NS")
	_, err := Delete(existing.ctx, admin, existing.set, DeleteOptions{})
	existing.wantError(err, "there is no set $NS/app")
}

func TestOrphanedSetCanBeAdoptedUnderANewName(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.apply(configMapOf("a", "k: v, later: x"))
	same := f.sameUID("ConfigMap/a")
	f.delete(DeleteOptions{Orphan: true})
	f.wantReleased("ConfigMap/a")
	f.wantReleased("Namespace/$NS")
	f.wantGone("Secret/bulkhead-set-app")

	renamed := f.named("renamed")
	f.change(renamed.apply(configMapOf("a", "k: v, later: x")), "ConfigMap/a", Adopt)
	renamed.apply(configMap("a"))
	f.wantField("ConfigMap/a", "map[k:v]", "data")
	same()
}

func TestDeleteCanWaitForFinalizers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("slow", "finalizers: [example.com/hold]"))
	_, err := Delete(f.ctx, admin, f.set, DeleteOptions{Wait: true, Timeout: 100 * time.Millisecond})
	f.wantError(err, "ConfigMap $NS/slow is still being deleted")
	f.wantRecorded("ConfigMap/slow")
	f.patch("ConfigMap/slow", `{"metadata":{"finalizers":null}}`)
	f.delete(DeleteOptions{Wait: true})
	f.wantGone("Secret/bulkhead-set-app")
}

// tenantRights is the Role that docs/rbac.md gives, and its binding.
var tenantRights = []string{
	object(groupRBAC+"/v1", "Role", "tenant", `rules: [
		{apiGroups: [""], resources: [secrets], verbs: [create]},
		{apiGroups: [""], resources: [secrets], resourceNames: [bulkhead-set-app], verbs: [get, update, delete]},
		{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]},
		{apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [bulkhead-set-app], verbs: [get, update, delete]},
		{apiGroups: ["", apps, batch], resources: [configmaps, deployments, jobs], verbs: [get, list, create, patch, delete]}]`),
	object(groupRBAC+"/v1", "RoleBinding", "tenant", "roleRef: {apiGroup: "+groupRBAC+", kind: Role, name: tenant}, subjects: [{kind: User, name: $NS}]"),
}

// asTenant returns the fixture as a user with only tenantRights.
func (f fixture) asTenant() fixture {
	f.t.Helper()
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = f.ns
	var err error
	f.client, err = kube.New(config)
	f.must(err)
	f.eventually("the rights are granted", f.mayRead)
	return f
}

func (f fixture) mayRead() bool {
	_, err := f.client.GetMeta(f.ctx, kube.Secrets.Ref(f.ns, f.set.ParentName()))
	return err == nil
}

func TestRightsInOneNamespaceSuffice(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(list(tenantRights, configMap("found"))...)
	f = f.asTenant().forcing()

	f.apply(configMap("found"), configMap("old"), deployment("web", "replicas: 2", ""), job("j", "one"))
	f.makeReady("web")
	f.change(f.diff(configMap("found"), job("j", "two")), "Job/j", Replace)
	f.apply(configMap("found"), deployment("web", "", ""), job("j", "two"))
	f.waiting().apply(configMap("found"), deployment("web", "", ""))
	if got := f.status("Deployment/web"); got.Drift != InSync {
		t.Errorf("got %+v", got)
	}
	f.refuse("forbidden", configMap("found"), configMap("x", "namespace: default"))
	f.delete(DeleteOptions{Wait: true})
	f.wantGone("ConfigMap/found", "ConfigMap/old", "Deployment/web", "Job/j", "Secret/bulkhead-set-app")
}

func TestIdentityIsDeletedLastAndItsLossLosesNoRecord(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(list(tenantRights, configMap("a"), deployment("web", "", ""))...)
	tenant := f.asTenant()
	f.patch("RoleBinding/tenant", `{"subjects":null}`)
	f.eventually("the rights are gone", func() bool { return !tenant.mayRead() })
	_, err := Delete(f.ctx, tenant.client, f.set, DeleteOptions{})
	f.wantError(err, "forbidden")

	f, proxy := f.through(nil)
	f.delete(DeleteOptions{})
	f.wantOrder(proxy, http.MethodDelete, "/web", "/a", "/rolebindings/tenant", "/roles/tenant")
}
