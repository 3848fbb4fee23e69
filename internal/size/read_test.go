package size_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/size"
)

func TestAFilePastTheLimitIsRefusedUnread(t *testing.T) {
	name := filepath.Join(t.TempDir(), "sparse")
	if err := os.WriteFile(name, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(name, int64(64*size.MiB)+1); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := size.ReadFile(name, 64*size.MiB)
	runtime.ReadMemStats(&after)
	if used := size.Bytes(after.TotalAlloc - before.TotalAlloc); err == nil || !strings.Contains(err.Error(), "limit of 64MiB") || used > size.MiB {
		t.Errorf("got %v, with %s allocated", err, used)
	}
}

func TestAStreamMayFillTheLimit(t *testing.T) {
	if data, err := size.ReadAll(strings.NewReader("four"), 0, 4); err != nil || string(data) != "four" {
		t.Errorf("got %q, %v", data, err)
	}
	if data, err := size.ReadAll(strings.NewReader("fives"), 0, 4); err == nil {
		t.Errorf("got %q", data)
	}
}
