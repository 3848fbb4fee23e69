package agent_test

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent"
	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/host"
)

// Apply and Reset change the machine, so the lab runs those.
func TestAProgramPlansANode(t *testing.T) {
	t.Setenv("BULKHEAD_CACHE_DIR", testenv.CacheDir)
	server := httptest.NewTLSServer(nil)
	server.Close()
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{
		"agent.json": `{"MachineName": "rack-7", "Cluster": {"CaCertBase64": "` + authority + `", "ClusterDNS": "10.96.0.10", "Version": "1.34.3"},
			"Kubelet": {"ApiServer": "https://api.example:6443", "Auth": {"BootstrapToken": "abcdef.0123456789abcdef"}}}`,
		"typo.json":          `{"MachineName": "rack-7",}`,
		"steps/plugins.toml": "version = 1\npipelines.node.steps = [{ use = 'node-os' }]",
	})
	config, err := agent.ReadConfig(filepath.Join(dir, "agent.json"))
	if err != nil {
		t.Fatal(err)
	}
	options := agent.Options{Facts: &node.Facts{Hostname: "worker-1", Architecture: "arm64"}}
	plan, err := agent.Plan(t.Context(), config, options)
	if got := fmt.Sprint(plan); err != nil || plan.MachineName != "rack-7" || !strings.Contains(got, "linux/arm64/kubelet") || strings.Contains(got, "0123456789abcdef") {
		t.Fatalf("got %s, %v", got, err)
	}

	options.Target = filepath.Join(dir, "steps")
	if _, err := agent.Plan(t.Context(), config, options); !errors.Is(err, host.ErrDenied) || !strings.Contains(err.Error(), "\nhint: give the step this line") {
		t.Errorf("a step with no write list: got %v", err)
	}
	options.Bundle = filepath.Join(dir, "node.bundle")
	if _, err := agent.Plan(t.Context(), config, options); err == nil || !strings.Contains(err.Error(), "only with the key") {
		t.Errorf("a bundle with no key: got %v", err)
	}
	if _, err := agent.ReadConfig(filepath.Join(dir, "typo.json")); err == nil || !strings.Contains(err.Error(), "\nhint: the config is JSON") {
		t.Errorf("got %v", err)
	}
}
