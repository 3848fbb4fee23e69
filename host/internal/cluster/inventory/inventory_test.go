package inventory

import (
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

var (
	shop    = Set{Namespace: "prod", Name: "shop"}
	example = Inventory{
		Targets:  []string{"overlays/prod", ". -p shop"},
		Revision: "0123abc",
		Entries: map[object.ID]Entry{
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

func withSources() Inventory {
	inv := example
	inv.Sources = Sources{Origins: []string{"git.example.com/acme/shop"}, Clusters: []string{"prod-eu"}, Files: FileSet{}.With("values.yaml", "chart/Chart.yaml")}
	inv.Entries = maps.Clone(inv.Entries)
	inv.Entries[object.ID{Kind: "ConfigMap", Namespace: "prod", Name: "db"}] = Entry{Version: "v1", Plural: "configmaps", Hash: "AAAAAAAAAAAA", Secret: "/data/url\n/data/user"}
	return inv
}

// Clusters hold this format too.
func TestFormat2FixtureIsStillRead(t *testing.T) {
	data, err := os.ReadFile("testdata/format-2.json.zst")
	if err != nil {
		t.Fatal(err)
	}
	got, err := decode(shop, data)
	if err != nil || !got.Equal(withSources()) || !got.Files.Has("values.yaml") || got.Files.Has("other.yaml") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhatALaterReleaseAddsIsRefused(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, document := range []string{
		`{"set":"prod/shop","runs":[],"more":1}`,
		`{"set":"prod/shop","runs":[{"version":"v1","kind":"A","objects":[{"n":"a","z":1}]}]}`,
		`{"set":"prod/shop","runs":[{"version":"v1","kind":"A","objects":[{"n":"a","s":"new"}]}]}`,
	} {
		if _, err := decode(shop, encoder.EncodeAll([]byte(document), nil)); !errors.Is(err, errNewer) {
			t.Errorf("%s: got %v", document, err)
		}
	}
}
