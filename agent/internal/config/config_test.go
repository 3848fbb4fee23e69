package config

import (
	"encoding/json"
	"testing"
)

// The check of a config's shape stands in for the decoder's errors, so it must miss none.
func FuzzShape(f *testing.F) {
	f.Add(`{"MachineName": "a", "Cluster": {"Version": "1.34.3"}, "Images": ["a:1"], "CNI": {"Network": {"plugins": []}}}`)
	f.Add(`{"Kubelet": {"Labels": {"a": "b"}, "Config": {"x": [1]}, "Auth": {"ExecCredential": {"env": [{"name": "a"}], "provideClusterInfo": true}}}}`)
	f.Add(`{"CRI": {"Mirrors": {"docker.io": ["https://a"]}}, "Sources": {"Images": null}}`)
	f.Fuzz(func(t *testing.T, written string) {
		c, err := parse([]byte(written), true)
		var m mistakes
		if m.checkShape([]byte(written)) != nil || m.err() != nil {
			return
		}
		if failure := json.Unmarshal([]byte(written), &c); failure != nil {
			t.Fatalf("the shape passes, and decoding fails: %v\nparse says: %v", failure, err)
		}
	})
}
