package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/bundle"
)

// The check of a config's shape stands in for the decoder's errors, so it must miss none.
func FuzzShape(f *testing.F) {
	f.Add(`{"MachineName": "a", "Cluster": {"Version": "1.34.3"}, "Images": ["a:1"], "CNI": {"Network": {"plugins": []}}}`)
	f.Add(`{"Kubelet": {"Labels": {"a": "b"}, "Config": {"x": [1]}, "Auth": {"ExecCredential": {"env": [{"name": "a"}], "provideClusterInfo": true}}}}`)
	f.Add(`{"CRI": {"Mirrors": {"docker.io": ["https://a"]}}, "Sources": {"Images": null}}`)
	f.Fuzz(func(t *testing.T, written string) {
		c, err := Parse([]byte(written), NeedsCredential, bundle.Versions{})
		var m mistakes
		data, failure := m.checkShape([]byte(written))
		if failure != nil || m.err() != nil {
			return
		}
		if failure := json.Unmarshal(data, &c); failure != nil {
			t.Fatalf("the shape passes, and decoding fails: %v\nparse says: %v", failure, err)
		}
	})
}

func TestUpstreamsLaterFields(t *testing.T) {
	c, _ := Parse([]byte(`{"kubelet": {"NodeIP": "192.0.2.7", "BootstrapToken": "t", "Configuration": {"maxPods": 9007199254740993}}, "AdditionalHostDevices": [],
		"CRI": {"Containerd": {"SandboxImage": "pause:7"}}, "Downloads": {"Kubernetes": {"BaseURL": "https://k"}, "CNI": {"Version": "1.6.0"}}}`), NeedsCredential, bundle.Versions{})
	got := fmt.Sprint(c.NodeIP, " ", c.Kubelet.Auth.BootstrapToken, " ", c.Kubelet.Config, " ", c.CRI.SandboxImage, " ", c.Sources.Kubelet, " ", c.CNI.PluginVersion)
	if want := "192.0.2.7 t map[maxPods:9007199254740993] pause:7 https://k 1.6.0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for written, want := range map[string]string{
		`{"NodeIP": "192.0.2.1", "Kubelet": {"NodeIP": "192.0.2.7"}}`: "Kubelet.NodeIP: it is another name for NodeIP",
		`{"Downloads": {"Runc": {"URL": "https://a/%s"}}}`:            "in Sources.Runc",
		`{"Attest": {"URL": "https://a"}}`:                            "Attest: Bulkhead lacks",
		`{"Downloads": {"Other": "a"}}`:                               "Downloads: unknown field",
		`{"Kubelet": 1, "Downloads": {"Runc": {"Version": 1}}}`:       "CRI.Runc.Version: want a string",
	} {
		if _, err := Parse([]byte(written), NeedsCredential, bundle.Versions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", written, err, want)
		}
	}
}
