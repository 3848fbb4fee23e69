package apply

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

// fixture is a set in a namespace of its own. In all that it is given, $NS
// stands for that namespace, which also makes cluster-wide names unique.
type fixture struct {
	t      tester
	ctx    context.Context
	ns     string
	set    inventory.Set
	client *kube.Client
	opts   Options
}

var fixtures atomic.Int64

// homeless returns a fixture whose namespace does not exist.
func homeless(t tester) fixture {
	ns := fmt.Sprintf("t%d", fixtures.Add(1))
	return fixture{
		t: t, ctx: t.Context(), ns: ns, set: inventory.Set{Namespace: ns, Name: "app"}, client: admin,
		opts: Options{Target: "app", Timeout: 30 * time.Second},
	}
}

func newFixture(t tester) fixture {
	t.Helper()
	f := homeless(t)
	f.create(namespace("$NS"))
	return f
}

func (f fixture) with(change func(*Options)) fixture { change(&f.opts); return f }
func (f fixture) named(name string) fixture          { f.set.Name = name; return f }
func (f fixture) adopting() fixture                  { f.opts.Adopt = true; return f }
func (f fixture) forcing() fixture                   { f.opts.Force = true; return f }
func (f fixture) allowing(n int) fixture             { f.opts.AllowDeletes = &n; return f }
func (f fixture) within(d time.Duration) fixture     { f.opts.Timeout = d; return f }

// through returns the fixture with its engine behind a proxy.
func (f fixture) through(intercept testcluster.Interceptor) (fixture, *testcluster.Proxy) {
	f.t.Helper()
	proxy, err := cluster.Proxy(intercept)
	f.must(err)
	f.t.Cleanup(proxy.Close)
	f.client, err = kube.New(proxy.Config())
	f.must(err)
	return f, proxy
}

// before runs do just before the first request that matches is forwarded.
func before(method, pathSuffix string, do func()) testcluster.Interceptor {
	var done atomic.Bool
	return func(r testcluster.Request, w http.ResponseWriter, forward func(http.ResponseWriter)) {
		if r.Method == method && !r.DryRun && strings.HasSuffix(r.Path, pathSuffix) && !done.Swap(true) {
			do()
		}
		forward(w)
	}
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

func (f fixture) expand(text string) string { return strings.ReplaceAll(text, "$NS", f.ns) }

func (f fixture) objects(documents ...string) []resource.Object {
	f.t.Helper()
	if len(documents) == 0 {
		return nil
	}
	objects, err := resource.Read("app.yaml", []byte("---\n"+f.expand(strings.Join(documents, "\n---\n"))))
	f.must(err)
	return objects
}

func (f fixture) try(documents ...string) (*Report, error) {
	return Apply(f.ctx, f.client, f.set, f.objects(documents...), f.opts)
}

func (f fixture) apply(documents ...string) *Report {
	f.t.Helper()
	report, err := f.try(documents...)
	f.must(err)
	return report
}

// refuse applies, and wants an error that contains a text.
func (f fixture) refuse(text string, documents ...string) *Report {
	f.t.Helper()
	report, err := f.try(documents...)
	f.wantError(err, text)
	return report
}

// start applies in the background, and returns a function that waits for it.
func (f fixture) start(documents ...string) func() (*Report, error) {
	var (
		report *Report
		err    error
	)
	done := make(chan struct{})
	go func() { report, err = f.try(documents...); close(done) }()
	return func() (*Report, error) { <-done; return report, err }
}

// waits returns the fixture, and a function that blocks until its run has said
// that it waits for something that contains a text.
func (f fixture) waits() (fixture, func(text string)) {
	said := make(chan string, 100)
	f.opts.Events = func(e Event) {
		if e.Waiting != "" {
			said <- e.Waiting
		}
	}
	return f, func(text string) {
		f.t.Helper()
		for deadline := time.After(time.Minute); ; {
			select {
			case message := <-said:
				if strings.Contains(message, f.expand(text)) {
					return
				}
			case <-deadline:
				f.t.Fatalf("the run never said that it waits for %q", text)
			}
		}
	}
}

func (f fixture) diff(documents ...string) *Report {
	f.t.Helper()
	f.opts.Diff = true
	report, err := Plan(f.ctx, f.client, f.set, f.objects(documents...), f.opts)
	f.must(err)
	return report
}

func (f fixture) wantError(err error, text string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), f.expand(text)) {
		f.t.Fatalf("got error %v\nwant one with %q", err, f.expand(text))
	}
}

func (f fixture) wantText(got string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, f.expand(part)) {
			f.t.Errorf("want %q in:\n%s", f.expand(part), got)
		}
	}
}

// change returns the report's line for "Kind/name", which must have an action.
func (f fixture) change(report *Report, object string, action Action) Change {
	f.t.Helper()
	at := slices.IndexFunc(report.Changes, func(c Change) bool { return c.ID.Kind+"/"+c.ID.Name == f.expand(object) })
	if at < 0 || report.Changes[at].Action != action {
		f.t.Fatalf("want %s for %s in %+v", action, object, report.Changes)
	}
	return report.Changes[at]
}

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
	"Role": groupRBAC + "/v1", "RoleBinding": groupRBAC + "/v1", "ClusterRole": groupRBAC + "/v1", "Widget": "$NS.example.com/v1",
	"ValidatingWebhookConfiguration": groupAdmission + "/v1", "ValidatingAdmissionPolicy": groupAdmission + "/v1", "ValidatingAdmissionPolicyBinding": groupAdmission + "/v1",
}

// locate takes "Kind/name" or "Kind/namespace/name".
func (f fixture) locate(object string) (dynamic.ResourceInterface, string) {
	parts := strings.Split(f.expand(object), "/")
	kind, namespace, version := parts[0], f.ns, "v1"
	if len(parts) == 3 {
		namespace = parts[1]
	}
	if versionOf[kind] != "" {
		version = f.expand(versionOf[kind])
	}
	if kind == "Namespace" || kind == "ClusterRole" || kind == "CustomResourceDefinition" || kind == "APIService" || strings.HasPrefix(kind, "Validating") {
		namespace = ""
	}
	plural := strings.Replace(strings.ToLower(kind)+"s", "policys", "policies", 1)
	return witness.Resource(schema.FromAPIVersionAndKind(version, kind).GroupVersion().WithResource(plural)).Namespace(namespace), parts[len(parts)-1]
}

// live returns an object, or nil if it is gone or going.
func (f fixture) live(object string) *unstructured.Unstructured {
	f.t.Helper()
	client, name := f.locate(object)
	live, err := client.Get(f.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.GetDeletionTimestamp() != nil {
		return nil
	}
	f.must(err)
	return live
}

func (f fixture) get(object string) *unstructured.Unstructured {
	f.t.Helper()
	live := f.live(object)
	if live == nil {
		f.t.Fatalf("%s does not exist, or is being deleted", f.expand(object))
	}
	return live
}

func (f fixture) wantPresent(objects ...string) {
	f.t.Helper()
	for _, object := range objects {
		f.get(object)
	}
}

func (f fixture) wantGone(objects ...string) {
	f.t.Helper()
	for _, object := range objects {
		if f.live(object) != nil {
			f.t.Fatalf("%s still exists", f.expand(object))
		}
	}
}

// wantField compares a field as printed; "<nil>" stands for none.
func (f fixture) wantField(object, want string, path ...string) {
	f.t.Helper()
	if got := fmt.Sprint(field[any](f.get(object).Object, path...)); got != f.expand(want) {
		f.t.Fatalf("%s has %v = %s, want %s", object, path, got, want)
	}
}

// sameUID returns a check that the object is still the one that it is now.
func (f fixture) sameUID(object string) func() {
	f.t.Helper()
	uid := f.get(object).GetUID()
	return func() { f.t.Helper(); f.wantField(object, string(uid), "metadata", "uid") }
}

// untouched returns a check that nothing has written to the object since now.
func (f fixture) untouched(object string) func() {
	f.t.Helper()
	version := f.get(object).GetResourceVersion()
	return func() { f.t.Helper(); f.wantField(object, version, "metadata", "resourceVersion") }
}

// create creates objects as someone else.
func (f fixture) create(documents ...string) { f.t.Helper(); f.createAs("someone", documents...) }

func (f fixture) createAs(manager string, documents ...string) {
	f.t.Helper()
	for _, object := range f.objects(documents...) {
		var body unstructured.Unstructured
		f.must(body.UnmarshalJSON(object.JSON))
		client, _ := f.locate(strings.ReplaceAll(object.Kind+"/"+object.Namespace+"/x", "//", "/"))
		_, err := client.Create(f.t.Context(), &body, metav1.CreateOptions{FieldManager: manager})
		f.must(err)
	}
}

// patch merges JSON into an object, or its subresource, as someone else.
func (f fixture) patch(object, patch string, subresource ...string) {
	f.t.Helper()
	client, name := f.locate(object)
	_, err := client.Patch(f.t.Context(), name, types.MergePatchType, []byte(f.expand(patch)), metav1.PatchOptions{FieldManager: "someone"}, subresource...)
	f.must(err)
}

func (f fixture) remove(object string) {
	f.t.Helper()
	client, name := f.locate(object)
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
		live.GetGeneration(), field[int64](live.Object, "spec", "replicas")), "status")
}

func (f fixture) recorded() map[resource.ID]inventory.Entry {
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

// wantIdle applies, and wants that to send nothing but reads.
func (f fixture) wantIdle(documents ...string) {
	f.t.Helper()
	f, proxy := f.through(nil)
	f.apply(documents...)
	if sent := filter(proxy.Requests(), func(r testcluster.Request) bool { return r.Method != http.MethodGet }); len(sent) > 0 {
		f.t.Fatalf("want only reads, and got %+v", sent)
	}
}

func (f fixture) wantNoWrites(proxy *testcluster.Proxy) {
	f.t.Helper()
	if writes := filter(proxy.Requests(), testcluster.Request.IsWrite); len(writes) > 0 {
		f.t.Fatalf("want no write, and got %+v", writes)
	}
}

// wantOrder wants the first writes to some paths to come in the given order.
func (f fixture) wantOrder(proxy *testcluster.Proxy, method string, pathSuffixes ...string) {
	f.t.Helper()
	writes, last := filter(proxy.Requests(), testcluster.Request.IsWrite), -1
	for _, suffix := range pathSuffixes {
		at := slices.IndexFunc(writes, func(r testcluster.Request) bool {
			return r.Method == method && strings.HasSuffix(r.Path, f.expand(suffix))
		})
		if at <= last {
			f.t.Fatalf("%s %s is missing or too early in %+v", method, suffix, writes)
		}
		last = at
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
