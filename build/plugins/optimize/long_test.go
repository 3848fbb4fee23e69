//go:build long

package optimize

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
)

func TestGosOwnTestsPass(t *testing.T) {
	for _, name := range []string{"reflect", "encoding/json", "text/template", "math", "sync", "iter"} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "test.wasm")
			build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags="+LinkerFlags, "-o", file, name)
			build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
			if output, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			plain, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			module, _ := optimized(t, plain)
			config := wazero.NewModuleConfig().WithArgs("test", "-test.short", "-test.skip=^Example").WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().WithSysNanosleep()
			if printed, _ := run(t, module, config.WithFSConfig(wazero.NewFSConfig().WithReadOnlyDirMount(sourceOf(t, name), "/"))); !strings.HasSuffix(printed, "PASS\n") {
				t.Error(printed)
			}
		})
	}
}

func sourceOf(t *testing.T, name string) string {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", name).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(dir))
}
