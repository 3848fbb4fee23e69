package testcluster

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/tools"
)

// RunControllers runs some of Kubernetes' own controllers until the test ends. They act on the whole cluster.
func (c *Cluster) RunControllers(t *testing.T, names ...string) {
	t.Helper()
	program, err := tools.Path(t.Context(), "kube-controller-manager")
	if errors.Is(err, tools.ErrNoInstaller) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err == nil {
		program, err = c.tether(program)
	}
	if err != nil {
		t.Fatal(err)
	}
	manager := exec.CommandContext(t.Context(), program, "--kubeconfig", c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--controllers="+strings.Join(names, ","))
	if err := manager.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = manager.Wait() }) // it has been killed
}
