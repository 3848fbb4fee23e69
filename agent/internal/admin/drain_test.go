package admin

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

// A Pod with no grace period goes at once, so no kubelet is needed.
func TestDrain(t *testing.T) {
	server, err := testcluster.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	cluster, err := Connect(server.Config, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	kubectl := func(command string, input ...string) string {
		t.Helper()
		cmd := exec.Command(server.Kubectl, append([]string{"--kubeconfig", server.Kubeconfig}, strings.Fields(command)...)...)
		cmd.Stdin = strings.NewReader("---\n" + strings.Join(input, "\n---\n"))
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
		return string(output)
	}
	pod := func(name, owner, spec string) string {
		if owner != "" {
			owner = "ownerReferences: [{apiVersion: apps/v1, kind: " + owner + ", name: x, uid: x, controller: true}]"
		}
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", labels: {app: " + name + "}, " + owner +
			"}, spec: {nodeName: a, terminationGracePeriodSeconds: 0, containers: [{name: c, image: c}], " + spec + "}}"
	}
	drain := func(o DrainOptions, failure, pods, cordoned string) {
		t.Helper()
		o.Timeout = time.Second
		if failure == "" {
			o.Timeout = time.Minute
		}
		if err := cluster.Drain(t.Context(), "a", o); (err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) {
			t.Fatalf("got %v, want %q", err, failure)
		}
		got := kubectl("get pods -o jsonpath={.items[*].metadata.name}") + "/" + kubectl("get node a -o jsonpath={.spec.unschedulable}")
		if want := pods + "/" + cordoned; got != want {
			t.Fatalf("the Pods and the cordon are %s, want %s", got, want)
		}
	}
	uncordon := func(want string) {
		t.Helper()
		if err := cluster.Uncordon(t.Context(), "a"); err != nil || kubectl("get node a -o jsonpath={.spec.unschedulable}") != want {
			t.Fatalf("want the cordon to be %q (%v)", want, err)
		}
	}

	const all = "bare cache daemon web"
	kubectl("create -f -", "{apiVersion: v1, kind: Node, metadata: {name: a}}", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}",
		pod("bare", "", ""), pod("cache", "ReplicaSet", "volumes: [{name: v, emptyDir: {}}]"), pod("daemon", "DaemonSet", ""), pod("web", "ReplicaSet", ""))
	drain(DrainOptions{}, "", all, "") // the only Node
	kubectl("create -f -", "{apiVersion: v1, kind: Node, metadata: {name: b}}")
	drain(DrainOptions{DeleteEmptyDir: true}, "make these Pods again: default/bare", all, "")
	drain(DrainOptions{DeleteBarePods: true}, "emptyDir volumes: default/cache", all, "")

	kubectl(`patch pod web --subresource status -p {"status":{"phase":"Running"}}`)
	kubectl("create poddisruptionbudget one --selector app=web --min-available 1")
	both := DrainOptions{DeleteEmptyDir: true, DeleteBarePods: true}
	drain(both, "the PodDisruptionBudget one does not let default/web go", "daemon web", "")
	kubectl("delete poddisruptionbudget one")
	drain(both, "", "daemon", "true")
	uncordon("")

	// Another's cordon stays.
	kubectl("cordon a")
	drain(both, "", "daemon", "true")
	uncordon("true")
}
