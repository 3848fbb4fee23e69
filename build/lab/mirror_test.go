//go:build lab

package lab

import (
	"encoding/base64"
	"os/exec"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/abi/node"
)

// Debian's registry stands for a site's, with a private CA.
func TestANodePullsWhatWasPushed(t *testing.T) {
	t.Parallel()
	const address, image = serverIP + ":5000", "carried.example/team/web:1"
	write(inRun("registry.yaml"), "{version: 0.1, log: {level: error}, storage: {filesystem: {rootdirectory: "+inRun("registry")+"}}, "+
		"http: {addr: '"+address+"', tls: {certificate: "+inRun("server.crt")+", key: "+inRun("server.key")+"}}}")
	registry := exec.Command(asset("unpacked/usr/bin/docker-registry"), "serve", inRun("registry.yaml"))
	if err := registry.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = registry.Process.Kill(), registry.Wait() }) // it was killed

	write(inRun("mirrored/pod.yaml"), "{apiVersion: v1, kind: Pod, metadata: {name: mirrored}, spec: {nodeName: mirror, dnsPolicy: Default, containers: [{name: a, image: '"+image+"'}]}}")
	saveImage("carried", image, asset("busybox.tar"), "sh", "-c", "trap exit TERM; sleep 888888 & wait")
	must(shared("bulkhead"), "bundle", "create", inRun("mirrored"), "--root", inRun("mirrored"), "--image", image+"="+shared("carried.tar"), "--key", inRun("ops.key"), "-o", shared("mirrored.bundle"))
	h := newHost(t, "mirror")
	const push = "bulkhead bundle push /srv/mirrored.bundle " + address + "/site/apps --key /srv/ops.pub"
	write(shared("ca.crt"), authority.cert)
	if err := await(time.Minute, func() error { _, err := h.try(push + " --ca-file /srv/ca.crt"); return err }); err != nil {
		t.Fatal(err)
	}
	h.run(push+" --ca-file /srv/ca.crt", "^"+image+" +"+address+"/site/apps/team/web:1$")
	h.fails(push, "unknown authority", "--ca-file")

	c := h.config(node.RuntimeHost)
	c.Kubelet.Auth.BootstrapToken, _ = newToken()
	c.CRI.Mirrors = map[string][]string{"carried.example": {"https://" + address + "/site/apps"}}
	c.CRI.MirrorCaCertBase64 = base64.StdEncoding.EncodeToString([]byte(authority.cert))
	h.run("bulkhead node apply "+h.bundle(c), "Node mirror is Ready")
	h.run("ctr -n k8s.io images list", "!"+image)
	administer("create -f " + inRun("mirrored/pod.yaml"))
	if _, err := kubectl("wait", "pod/mirrored", "--for", "condition=Ready", "--timeout", "2m"); err != nil {
		t.Fatalf("%v\n%s", err, administer("describe pod mirrored"))
	}
	h.run("ctr -n k8s.io images list", image)
}
