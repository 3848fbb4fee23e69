package converge

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
)

// opened returns a fixture's journal, and checks that saving it again changes only its version.
func opened(t *testing.T, name string) (*Journal, []byte) {
	t.Helper()
	fixture, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	j, err := parseJournal(fixture)
	if err != nil {
		t.Fatal(err)
	}
	saved, err := json.Marshal(j)
	var got, want map[string]any
	if err := errors.Join(err, json.Unmarshal(saved, &got), json.Unmarshal(fixture, &want)); err != nil {
		t.Fatal(err)
	}
	if want["version"] = float64(journalVersion); !reflect.DeepEqual(got, want) {
		t.Error("saving it again loses something")
	}
	return j, fixture
}

// The fixture is a real node's, after an install and an upgrade.
func TestAJournalOfVersion1OpensWhole(t *testing.T) {
	j, _ := opened(t, "journal-v1.json")
	if j.Current.Number != 2 || j.Current.Config.Cluster.Version != "1.34.3" || j.Previous.Config.Cluster.Version != "1.33.4" || len(j.Paths) != 74 {
		t.Errorf("got generation %d, with %d paths", j.Current.Number, len(j.Paths))
	}
}

// The fixture is a real control plane's, after an install and an upgrade.
func TestAJournalOfVersion2OpensWhole(t *testing.T) {
	j, fixture := opened(t, "journal-v2.json")
	if !j.ControlPlane.Member || j.ControlPlane.Settings.Text("kubernetesVersion") != "v1.34.3" || j.Previous.ControlPlane() == nil || j.Preloaded == nil {
		t.Errorf("got %+v", j.ControlPlane)
	}
	for want, changed := range map[string][]byte{"newer": bytes.Replace(fixture, []byte(`"version":2`), []byte(`"version":3`), 1), "damaged": fixture[:len(fixture)/2]} {
		if _, err := parseJournal(changed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a journal that is %s", err, want)
		}
	}
}

func TestAJournalIsNotHeldToTodaysChecks(t *testing.T) {
	j, err := parseJournal([]byte(`{"version": 1, "kept": ["the package iptables, and those that it needed", "the module overlay, which stays loaded until a reboot"],
		"current": {"goals": [{"item": {"apiVersion": "node.bulkhead.dev/v1", "kind": "File", "spec": {"path": "/etc/a b"}}}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := node.Decode(j.Current.Goals[0].Item); err == nil || j.Current.Goals[0].Spec.Place() != "/etc/a b" {
		t.Errorf("got %+v; today's check gives %v", j.Current.Goals[0].Spec, err)
	}
	if !slices.Equal(j.Kept, []Kept{{keptPackage, "iptables"}, {keptModule, "overlay"}}) {
		t.Errorf("got %#v", j.Kept)
	}
}
