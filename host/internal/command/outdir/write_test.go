package outdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

func TestAFailedWriteLeavesTheFolderAsItWas(t *testing.T) {
	dir := t.TempDir()
	if err := Write(t.Context(), dir, []object.Object{{Kind: "A", Name: "a", JSON: []byte(`1`)}}, "json"); err != nil {
		t.Fatal(err)
	}
	if Write(t.Context(), dir, []object.Object{{Kind: "A", Name: "a", JSON: []byte(`2`)}, {Kind: "A", Name: "b", JSON: []byte(`{`)}}, "json") == nil {
		t.Fatal("the second object was written")
	}
	entries, _ := os.ReadDir(dir) // the count fails too
	if got, err := os.ReadFile(filepath.Join(dir, "a_a.json")); err != nil || string(got) != "1\n" || len(entries) != 2 {
		t.Errorf("got %q, %v, among %v", got, err, entries)
	}
}
