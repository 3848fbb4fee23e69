package rollout

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func read(t *testing.T, hosts string) ([]Host, error) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{
		"hosts.yaml":   hosts,
		"cluster.json": `{"MachineName": "a", "Cluster": {"Version": "1.34.3"}, "Kubelet": {"Labels": {"site": "a", "rack": "1"}}, "ControlPlane": {}}`,
	})
	return ReadHosts(filepath.Join(dir, "hosts.yaml"), bundle.Versions{})
}

func TestEachHostGetsItsConfig(t *testing.T) {
	const clean = `Config: cluster.json
Hosts:
- {SSH: tainted, Role: control-plane}
- {SSH: open, Role: control-plane, Config: {Kubelet: {RegisterWithTaints: []}}}
- {SSH: "ssh://ops@w:22", Config: {Kubelet: {Labels: {rack: null, gpu: "yes"}}}}
`
	const want = `tainted true [node-role.kubernetes.io/control-plane:NoSchedule] map[rack:1 site:a]
open true [] map[rack:1 site:a]
ssh://ops@w:22 false [] map[gpu:yes site:a]
`
	for _, text := range []string{clean, "---\n" + clean + "---\n", "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		hosts, err := read(t, text)
		var got string
		for _, h := range hosts {
			got += fmt.Sprintln(h.SSH, h.Config.ControlPlane != nil, h.Config.Kubelet.RegisterWithTaints, h.Config.Kubelet.Labels)
		}
		if err != nil || got != want {
			t.Errorf("got %s (%v)", got, err)
		}
	}
}

func TestMistakesInTheHostsFile(t *testing.T) {
	for hosts, want := range map[string]string{
		`[]`:                                     "from 1 to 5000 Hosts",
		`[{SSH: a}, {SSH: a}]`:                   "host 2 (a): it is listed twice",
		`[{SSH: -oProxyCommand=x}]`:              "SSH must be",
		`[{SSH: a, Role: master}]`:               `its Role is "master"`,
		"[{SSH: a}]\n---\nHosts: [{SSH: b}]":     "it has 2 YAML documents",
		"\n- SSH: a\n\tRole: worker":             "tabs as indentation",
		"\n- SSH:\u00a0a":                        "no-break space",
		`[{Host: a}]`:                            `unknown field "Host"`,
		`[{SSH: a, Config: {NodeIP: nope}}]`:     "NodeIP",
		`[{SSH: a, Config: {ControlPlane: {}}}]`: "its Config says otherwise",
	} {
		if _, err := read(t, "Config: cluster.json\nHosts: "+hosts); err == nil || !strings.Contains(problem.Format(err), want) {
			t.Errorf("%s: got %v, want %q", hosts, err, want)
		}
	}
}
