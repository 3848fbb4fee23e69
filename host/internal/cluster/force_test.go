package cluster

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestForceNeverRecreatesForAnInvalidManifest(t *testing.T) {
	t.Parallel()
	f := newFixture(t).forcing()
	f.apply(configMap("a"), job("j", "one"))
	sameMap, sameJob := f.sameUID("ConfigMap/a"), f.sameUID("Job/j")

	illegal := annotated(`"not a key"`, "immutable")
	f.refuse("metadata.annotations", configMap("a", illegal), job("j", "one"))
	f.refuse("would refuse the replacement", configMap("a"), job("j", "two", illegal))
	f.with(func(o *Options) { o.NoValidate = true }).refuse("would refuse the replacement", configMap("a"), job("j", "two", illegal))
	sameMap()
	sameJob()
}

func TestForceRecreatesForAnImmutableChange(t *testing.T) {
	t.Parallel()
	binding := func(role string) string {
		return yamlOf(groupRBAC+"/v1", "RoleBinding", "x", "roleRef: {apiGroup: "+groupRBAC+", kind: Role, name: "+role+"}")
	}
	statefulSet := func(service string) string {
		return yamlOf("apps/v1", "StatefulSet", "x", "spec: {serviceName: "+service+", selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}")
	}
	frozen := func(value string) string {
		return yamlOf("v1", "ConfigMap", "x", "immutable: true, data: {k: "+value+"}")
	}
	service := func(spec string) string { return yamlOf("v1", "Service", "x", "spec: {ports: [{port: 80}], "+spec+"}") }
	for kind, versions := range map[string][2]string{
		"Job":         {job("x", "one"), job("x", "two")},
		"RoleBinding": {binding("one"), binding("two")},
		"StatefulSet": {statefulSet("one"), statefulSet("two")},
		"ConfigMap":   {frozen("one"), frozen("two")},
		"Service":     {service(""), service("clusterIP: None")},
		"Secret":      {yamlOf("v1", "Secret", "x", "type: a/one"), yamlOf("v1", "Secret", "x", "type: a/two")},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			f.apply(versions[0])
			old := f.get(kind + "/x").GetUID()
			f.refuse("pass --force", versions[1])
			f.change(f.forcing().diff(versions[1]), kind+"/x", Replace)
			f.wantField(kind+"/x", string(old), "metadata", "uid")

			f.change(f.forcing().apply(versions[1]), kind+"/x", Replace)
			if f.get(kind+"/x").GetUID() == old {
				t.Error("it was not recreated")
			}
			f.wantIdle(versions[1])
		})
	}
}

func TestForceSparesAVolumeClaimUnlessItOptsIn(t *testing.T) {
	t.Parallel()
	claim := func(class string, meta ...string) string {
		return yamlOf("v1", "PersistentVolumeClaim", "data", "spec: {storageClassName: "+class+", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}", meta...)
	}
	f := newFixture(t).forcing()
	f.apply(claim("slow"))
	same := f.sameUID("PersistentVolumeClaim/data")
	f.refuse("can lose data", claim("fast"))
	same()

	f, waitsFor := f.waits()
	finish := f.start(claim("fast", annotated(keyForce, "enabled")))
	waitsFor("still being deleted")
	f.patch("PersistentVolumeClaim/data", `{"metadata":{"finalizers":null}}`) // as its controller would
	_, err := finish()
	f.must(err)
	f.wantField("PersistentVolumeClaim/data", "fast", "spec", "storageClassName")
}

func TestForceSparesWhatOptsOutOrIsNotOurs(t *testing.T) {
	t.Parallel()
	f := newFixture(t).forcing()
	f.apply(job("out", "one", annotated(keyForce, "disabled")), job("kept", "one", detached))
	f.create(job("foreign", "one"))
	checks := []func(){f.sameUID("Job/out"), f.sameUID("Job/kept"), f.untouched("Job/foreign")}

	f.refuse("force: disabled", job("out", "two"))
	f.refuse("deletion: detach", job("kept", "two"))
	f.adopting().refuse("only a member is ever recreated", job("foreign", "two"))
	for _, check := range checks {
		check()
	}
}

// enforce installs denyPolicy, and waits until a dry run is refused.
func (f fixture) enforce(operation, name string) {
	f.t.Helper()
	f.create(denyPolicy(operation, name)...)
	f.eventually("the policy is enforced", func() bool { return f.denies(operation, name) })
}

func (f fixture) denies(operation, name string) bool {
	client, _ := f.locate("ConfigMap/" + name)
	dryRun := []string{metav1.DryRunAll}
	if operation == "DELETE" {
		return client.Delete(f.ctx, name, metav1.DeleteOptions{DryRun: dryRun}) != nil
	}
	_, err := client.Patch(f.ctx, name, types.MergePatchType, []byte(`{"data":{"probe":"x"}}`), metav1.PatchOptions{DryRun: dryRun})
	return err != nil
}

func TestForceDoesNotSidestepAPolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t).forcing()
	f.apply(configMap("a"))
	same := f.sameUID("ConfigMap/a")
	f.enforce("UPDATE", "a")
	f.refuse("immutable by policy", configMapOf("a", "k: other"))
	same()
}

func TestForceSparesAStatefulSetThatWouldTakeItsClaims(t *testing.T) {
	t.Parallel()
	statefulSet := func(service, whenDeleted string) string {
		return yamlOf("apps/v1", "StatefulSet", "db", "spec: {serviceName: "+service+", persistentVolumeClaimRetentionPolicy: {whenDeleted: "+whenDeleted+"},"+
			" selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}")
	}
	f := newFixture(t).forcing()
	f.apply(statefulSet("one", "Delete"))
	same := f.sameUID("StatefulSet/db")
	f.refuse("can lose data", statefulSet("two", "Retain"))
	same()
}

func TestForceSparesACRDUnlessItOptsInAndIsEmpty(t *testing.T) {
	t.Parallel()
	f := newFixture(t).forcing()
	f.apply(widgetCRD(), widget("w"))
	same := f.sameUID(widgetCRDName)
	rescoped := strings.Replace(widgetCRD(), "Namespaced", "Cluster", 1)
	f.refuse("can lose data", rescoped)
	f.refuse("still holds Widget $NS/w", strings.Replace(rescoped, "metadata: {", "metadata: {"+annotated(keyForce, "enabled")+", ", 1))
	same()
}

func TestForceDoesNotRecreateForARuleThatTheSameRunLifts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	frozen := widgetCRD(widgetVersion("v1", true, true, "size: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}"))
	sized := func(size string) string { return yamlOf("$NS.example.com/v1", "Widget", "w", "spec: {size: "+size+"}") }
	f.apply(frozen, sized("1"))
	f.refuse("spec.size: field is immutable", frozen, sized("2"))
	f.change(f.forcing().apply(frozen, sized("2")), "Widget/w", Replace)

	same := f.sameUID("Widget/w")
	f.change(f.forcing().apply(widgetCRD(), sized("3")), "Widget/w", Update)
	same()
}
