package cluster

import (
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// tenantRights is the Role that docs/rbac.md gives, and its binding.
var tenantRights = []string{
	yamlOf(groupRBAC+"/v1", "Role", "tenant", `rules: [
		{apiGroups: [""], resources: [secrets], verbs: [create]},
		{apiGroups: [""], resources: [secrets], resourceNames: [bulkhead-set-app], verbs: [get, update, delete]},
		{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]},
		{apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [bulkhead-set-app], verbs: [get, update, delete]},
		{apiGroups: ["", apps, batch], resources: [configmaps, deployments, jobs], verbs: [get, list, create, patch, delete]}]`),
	yamlOf(groupRBAC+"/v1", "RoleBinding", "tenant", "roleRef: {apiGroup: "+groupRBAC+", kind: Role, name: tenant}, subjects: [{kind: User, name: $NS}]"),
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
	f.apply(configMap("found"), deployment("web", "", ""), namespace("$NS", annotated(keyManaged, "disabled")))
	f.refuse("nothing was applied", configMap("found"), configMap("x", "namespace: default"))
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

func TestALostRightHoldsUpOnlyItsOwnKind(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(tenantRights...)
	f.apply(configMap("a"), configMap("b"), yamlOf("v1", "ServiceAccount", "account", ""))
	tenant := f.asTenant()
	if c := f.change(tenant.refuse("forbidden", configMap("a")), "ServiceAccount/account", Keep); !c.Denied {
		t.Errorf("got %+v", c)
	}
	f.wantGone("ConfigMap/b")
	_, err := Delete(f.ctx, tenant.client, f.set, DeleteOptions{})
	f.wantError(err, "forbidden")
	f.wantGone("ConfigMap/a")
	f.wantRecorded("ServiceAccount/account")
}
