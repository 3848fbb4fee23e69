//go:build long

package host_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/build/testenv"
)

func TestAProgramOutsideTheModuleEmbedsTheHost(t *testing.T) {
	dir := t.TempDir()
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(testenv.Root(), name))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	const module = "github.com/bulkhead/bulkhead"
	testenv.Write(t, dir, map[string]string{
		"main.go": read("testdata/examples/embed/main.go"),
		"go.sum":  read("go.sum"),
		"go.mod":  fmt.Sprintf("module embed.example\ngo 1.26.0\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, testenv.Root()),
	})
	run := exec.Command("go", "run", "-mod=mod", ".", testenv.Root())
	run.Dir, run.Env = dir, append(os.Environ(), "BULKHEAD_CACHE_DIR="+testenv.CacheDir)
	if output, err := run.CombinedOutput(); err != nil || !strings.Contains(string(output), "Deployment web, from testdata/examples/shop/main.jsonnet\n") {
		t.Fatalf("%v\n%s", err, output)
	}
}
