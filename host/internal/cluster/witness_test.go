package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// These helpers look at the cluster, and meddle with it, as a third party.

func (f fixture) kubectl(stdin string, args ...string) string {
	f.t.Helper()
	cmd := exec.Command(cluster.Kubectl, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", cluster.Kubeconfig+".cache", "-n", f.ns)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, f.expand(arg))
	}
	cmd.Stdin, cmd.Env = strings.NewReader(f.expand(stdin)), append(os.Environ(), "KUBECTL_APPLYSET=true")
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
	return string(output)
}

var versionOf = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "ReplicaSet": "apps/v1", "Job": "batch/v1", "HorizontalPodAutoscaler": "autoscaling/v2",
	"Lease": "coordination.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1", "APIService": "apiregistration.k8s.io/v1",
	"Ingress": "networking.k8s.io/v1", "PodDisruptionBudget": "policy/v1", "Role": groupRBAC + "/v1", "RoleBinding": groupRBAC + "/v1", "ClusterRole": groupRBAC + "/v1", "Widget": "$NS.example.com/v1",
	"ValidatingWebhookConfiguration": groupAdmission + "/v1", "ValidatingAdmissionPolicy": groupAdmission + "/v1", "ValidatingAdmissionPolicyBinding": groupAdmission + "/v1",
}

// locate takes "Kind/name" or "Kind/namespace/name".
func (f fixture) locate(obj string) (dynamic.ResourceInterface, string) {
	parts := strings.Split(f.expand(obj), "/")
	kind, namespace, version := parts[0], f.ns, "v1"
	if len(parts) == 3 {
		namespace = parts[1]
	}
	if versionOf[kind] != "" {
		version = f.expand(versionOf[kind])
	}
	if kind == "Namespace" || kind == "PersistentVolume" || kind == "ClusterRole" || kind == "CustomResourceDefinition" || kind == "APIService" || strings.HasPrefix(kind, "Validating") {
		namespace = ""
	}
	plural := strings.NewReplacer("policys", "policies", "sss", "sses").Replace(strings.ToLower(kind) + "s")
	return witness.Resource(schema.FromAPIVersionAndKind(version, kind).GroupVersion().WithResource(plural)).Namespace(namespace), parts[len(parts)-1]
}

// live returns an object, or nil if it is gone or going.
func (f fixture) live(obj string) *unstructured.Unstructured {
	f.t.Helper()
	client, name := f.locate(obj)
	live, err := client.Get(f.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.GetDeletionTimestamp() != nil {
		return nil
	}
	f.must(err)
	return live
}

func (f fixture) get(obj string) *unstructured.Unstructured {
	f.t.Helper()
	live := f.live(obj)
	if live == nil {
		f.t.Fatalf("%s does not exist, or is being deleted", f.expand(obj))
	}
	return live
}

func (f fixture) wantPresent(objects ...string) {
	f.t.Helper()
	for _, obj := range objects {
		f.get(obj)
	}
}

func (f fixture) wantGone(objects ...string) {
	f.t.Helper()
	for _, obj := range objects {
		if f.live(obj) != nil {
			f.t.Fatalf("%s still exists", f.expand(obj))
		}
	}
}

// wantField compares a field as printed; "<nil>" stands for none.
func (f fixture) wantField(obj, want string, path ...string) {
	f.t.Helper()
	if got := fmt.Sprint(object.Field[any](f.get(obj).Object, path...)); got != f.expand(want) {
		f.t.Fatalf("%s has %v = %s, want %s", obj, path, got, want)
	}
}

// sameUID returns a check that the object is still the one that it is now.
func (f fixture) sameUID(obj string) func() {
	f.t.Helper()
	uid := f.get(obj).GetUID()
	return func() { f.t.Helper(); f.wantField(obj, string(uid), "metadata", "uid") }
}

// untouched returns a check that nothing has written to the object since now.
func (f fixture) untouched(obj string) func() {
	f.t.Helper()
	version := f.get(obj).GetResourceVersion()
	return func() { f.t.Helper(); f.wantField(obj, version, "metadata", "resourceVersion") }
}

// create creates objects as someone else.
func (f fixture) create(documents ...string) { f.t.Helper(); f.createAs("someone", documents...) }

func (f fixture) createAs(manager string, documents ...string) {
	f.t.Helper()
	for _, obj := range f.objects(documents...) {
		var body unstructured.Unstructured
		f.must(body.UnmarshalJSON(obj.JSON))
		client, _ := f.locate(strings.ReplaceAll(obj.Kind+"/"+obj.Namespace+"/x", "//", "/"))
		_, err := client.Create(f.t.Context(), &body, metav1.CreateOptions{FieldManager: manager})
		f.must(err)
	}
}

// patch merges JSON into an object, or its subresource, as someone else.
func (f fixture) patch(obj, patch string, subresource ...string) {
	f.t.Helper()
	client, name := f.locate(obj)
	_, err := client.Patch(f.t.Context(), name, types.MergePatchType, []byte(f.expand(patch)), metav1.PatchOptions{FieldManager: "someone"}, subresource...)
	f.must(err)
}

func (f fixture) remove(obj string) {
	f.t.Helper()
	client, name := f.locate(obj)
	if err := client.Delete(context.WithoutCancel(f.ctx), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		f.must(err)
	}
}

// makeReady writes the status that a controller would give a Deployment.
func (f fixture) makeReady(name string) {
	f.t.Helper()
	live := f.get("Deployment/" + name)
	f.patch("Deployment/"+name, fmt.Sprintf(`{"status":{"observedGeneration":%d,"replicas":%[2]d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d,
		"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`,
		live.GetGeneration(), object.Field[int64](live.Object, "spec", "replicas")), "status")
}

func (f fixture) recorded() map[object.ID]inventory.Entry {
	f.t.Helper()
	parent, err := inventory.Load(f.t.Context(), admin, f.set)
	f.must(err)
	return parent.Entries
}

// wantRecorded compares the inventory with names of the form "Kind/name".
func (f fixture) wantRecorded(want ...string) {
	f.t.Helper()
	var got []string
	for id := range f.recorded() {
		got = append(got, strings.ReplaceAll(id.Kind+"/"+id.Name, f.ns, "$NS"))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Fatalf("the inventory has %v, want %v", got, want)
	}
}

// eventually polls for what the server does in the background.
func (f fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for start := time.Now(); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			f.t.Fatalf("it never came true that %s", what)
		}
	}
}

func witnessList(f fixture, kind string) ([]unstructured.Unstructured, error) {
	client, _ := f.locate(kind + "/x")
	found, err := client.List(f.t.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return found.Items, nil
}
