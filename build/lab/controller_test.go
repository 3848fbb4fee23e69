//go:build lab

package lab

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
)

// The image from `make image` runs as its manifests say, and applies what it clones.
func TestTheControllerRunsAsAPod(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", serverIP+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	git := &cgi.Handler{Path: must("which", "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + inRun("git"), "GIT_HTTP_EXPORT_ALL=1"}}
	go func() { _ = http.Serve(listener, git) }() // until the listener is closed
	write(inRun("git/app/main.jsonnet"), "{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'from-a-pod' }, data: { sum: std.toString(1 + 2) } }")
	must("sh", "-c", "cd "+inRun("git/app")+" && git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a")

	site := "http://" + listener.Addr().String()
	manifests := must(shared("bulkhead"), "controller", "manifests", "--allow-fetch", site)
	_, image, _ := strings.Cut(manifests, `image: "`)
	image, _, _ = strings.Cut(image, `"`)
	must("cp", "../../dist/bulkhead-image.tar", shared("controller.tar"))

	h := newHost(t, "control")
	c := h.config(node.RuntimeHost)
	c.Kubelet.Auth.BootstrapToken, _ = newToken()
	c.Images, c.Sources.Images[image] = []string{image}, "controller.tar"
	h.run("bulkhead node apply "+h.bundle(c), "Node control is Ready")

	// The lab has other nodes, and no proxy for the API server's Service.
	write(inRun("controller.yaml"), strings.NewReplacer(
		"kubernetes.io/os: linux", "kubernetes.io/hostname: control",
		"        env:\n", "        env:\n        - {name: KUBERNETES_SERVICE_HOST, value: "+serverIP+"}\n        - {name: KUBERNETES_SERVICE_PORT, value: '6443'}\n",
	).Replace(manifests))
	write(inRun("konfiguration.json"), fmt.Sprintf(`{"apiVersion": "jsonnet.io/v1beta1", "kind": "Konfiguration", "metadata": {"name": "app"},
		"spec": {"interval": "5s", "prune": true, "source": {"url": "%s/app"}, "path": "main.jsonnet"}}`, site))
	administer("apply --server-side -f " + inRun("controller.yaml"))
	administer("create rolebinding app --clusterrole admin --serviceaccount default:default")
	administer("apply -f " + inRun("konfiguration.json"))
	if err := await(4*time.Minute, func() error {
		_, err := kubectl("wait", "konfiguration/app", "--for", "condition=Ready", "--timeout", "10s")
		return err
	}); err != nil {
		logs, _ := kubectl("logs", "-n", "bulkhead-system", "deployment/bulkhead-controller") // it may not have started
		t.Fatalf("%v\n%s\n%s", err, administer("describe -n bulkhead-system pods"), logs)
	}
	h.want("what it rendered", administer("get configmap from-a-pod -o jsonpath={.data.sum}"), "3")
	administer("wait -n bulkhead-system deployment/bulkhead-controller --for condition=Available")
	administer("delete konfiguration app")
	h.want("what is left", administer("get configmap from-a-pod --ignore-not-found"), "")
}
