package converge

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/abi/node"
)

// The fixture is a real node's, after an install and an upgrade.
func TestAJournalOfVersion1OpensWhole(t *testing.T) {
	fixture, err := os.ReadFile("testdata/journal-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	j, err := parseJournal(fixture)
	if err != nil {
		t.Fatal(err)
	}
	if j.Current.Number != 2 || j.Current.Config.Cluster.Version != "1.34.3" || j.Previous.Config.Cluster.Version != "1.33.4" || len(j.Paths) != 74 {
		t.Errorf("got generation %d, with %d paths", j.Current.Number, len(j.Paths))
	}
	saved, err := json.Marshal(j)
	var got, want any
	if err != nil || json.Unmarshal(saved, &got) != nil || json.Unmarshal(fixture, &want) != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("saving it again loses something (%v)", err)
	}

	for want, changed := range map[string][]byte{"newer": bytes.Replace(fixture, []byte(`"version":1`), []byte(`"version":2`), 1), "damaged": fixture[:len(fixture)/2]} {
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
