package inventory

import (
	"os"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/resource"
)

var (
	shop    = Set{Namespace: "prod", Name: "shop"}
	example = Inventory{
		Targets:  []string{"overlays/prod", ". -p shop"},
		Revision: "0123abc",
		Entries: map[resource.ID]Entry{
			{Kind: "Namespace", Name: "prod"}:                       {Version: "v1", Plural: "namespaces", State: Home},
			{Kind: "ConfigMap", Namespace: "prod", Name: "new"}:     {Version: "v1", Plural: "configmaps", State: Pending},
			{Kind: "ConfigMap", Namespace: "prod", Name: "old"}:     {Version: "v1", Plural: "configmaps", State: Leaving},
			{Kind: "ConfigMap", Namespace: "other", Name: "seeded"}: {Version: "v1", Plural: "configmaps", State: Ignored},
			{Group: "apps", Kind: "Deployment", Namespace: "prod", Name: "web"}: {
				Version: "v1", Plural: "deployments", Hash: "3q2-7wAAAAAA", ResourceVersion: "4711", Generation: 3, Fields: "yv66vgAA", Replicas: true,
			},
		},
	}
)

// Clusters hold this format, so the fixture is never regenerated.
func TestFormat1FixtureIsStillRead(t *testing.T) {
	data, err := os.ReadFile("testdata/format-1.json.zst")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(shop, data); err != nil || !got.Equal(example) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDamageIsNeverReadAsAnotherInventory(t *testing.T) {
	data, err := encode(shop, example)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(shop, data); err != nil || !got.Equal(example) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := range data {
		if _, err := decode(shop, data[:i]); err == nil {
			t.Errorf("the first %d bytes pass for an inventory", i)
		}
		data[i] ^= 0x10
		if got, err := decode(shop, data); err == nil && !got.Equal(example) {
			t.Errorf("damage at byte %d gives %+v", i, got)
		}
		data[i] ^= 0x10
	}
}

func TestIDMatchesTheApplySetSpecification(t *testing.T) {
	if got := secretApplySetID("test", "my-set"); got != "applyset-0eFHV8ySqp7XoShsGvyWFQD3s96yqwHmzc4e0HR1dsY-v1" {
		t.Errorf("got %s", got)
	}
}

func TestSetNamesAreChecked(t *testing.T) {
	for _, set := range []Set{{"prod", ""}, {"prod", "Shop"}, {"prod", "a/b"}, {"prod", "a_b"}, {"prod", strings.Repeat("a", 241)}, {"", "shop"}, {"a.b", "shop"}} {
		if set.Check() == nil {
			t.Errorf("%q is accepted", set)
		}
	}
	if err := (Set{"prod", "shop.v2-" + strings.Repeat("a", 232)}).Check(); err != nil {
		t.Error(err)
	}
}
