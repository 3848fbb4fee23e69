package revision

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
)

var example = Document{
	Set: "prod/shop", Target: "overlays/prod", Origin: "git.example.com/acme/shop", Cluster: "prod-eu", Files: []string{"values.yaml"},
	Facts: provenance.Facts{Number: 7, Time: 1767225600},
	Items: []Item{
		{Source: "web.yaml", Secret: "/data/url", Object: []byte(`{"apiVersion":"v1","data":{"url":"db://«not stored 0»"},"kind":"ConfigMap","metadata":{"name":"web"}}`)},
	},
	Holes: []Hole{{Namespace: "db", Name: "login", Key: "password"}},
}

// Clusters hold this format, so the fixture is never regenerated.
func TestFormat1FixtureIsStillRead(t *testing.T) {
	data, err := os.ReadFile("testdata/format-1.json.zst")
	if err != nil {
		t.Fatal(err)
	}
	doc, err := decode(data)
	if err != nil || !reflect.DeepEqual(doc, example) {
		t.Fatalf("got %+v, %v", doc, err)
	}
	filled, _ := doc.Fill(doc.Items[0], func(h Hole) (string, bool) { return h.Name + `"` + h.Key, true })
	if !strings.Contains(string(filled), `"db://login\"password"`) {
		t.Errorf("got %s", filled)
	}
}

func TestAnUnknownKeyIsRefused(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := decode(encoder.EncodeAll([]byte(`{"set":"a/b","items":[],"later":1}`), nil)); err == nil || !strings.Contains(err.Error(), "a later release") {
		t.Errorf("got %v", err)
	}
}
