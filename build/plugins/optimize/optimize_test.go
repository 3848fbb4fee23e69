package optimize

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/bulkhead/bulkhead/internal/guestbuild"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

func optimized(t *testing.T, module []byte) (_ []byte, left []string) {
	t.Helper()
	file, err := wasmfile.Parse(module)
	if err == nil {
		left, err = Module(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), left
}

// run returns what a module prints, and the size of its machine code.
func run(t *testing.T, module []byte, config wazero.ModuleConfig) (printed string, size int64) {
	t.Helper()
	dir := t.TempDir()
	cache, err := wazero.NewCompilationCacheWithDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	r := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfig().WithCompilationCache(cache))
	defer r.Close(t.Context())
	wasi_snapshot_preview1.MustInstantiate(t.Context(), r)
	var output strings.Builder
	if _, err := r.InstantiateWithConfig(t.Context(), module, config.WithStdout(&output).WithStderr(&output)); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	if err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(name)
		if err == nil {
			size += info.Size()
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return output.String(), size
}

func TestAProgramDoesTheSameWithHalfTheCode(t *testing.T) {
	const program = "./testdata/exercise"
	want, err := exec.Command("go", "run", program).Output()
	if err != nil {
		t.Fatal(err)
	}
	plain, err := guestbuild.Compile(t.Context(), ".", program, LinkerFlags)
	if err != nil {
		t.Fatal(err)
	}
	module, left := optimized(t, plain)
	got, after := run(t, module, wazero.NewModuleConfig())
	if got != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	// Were a new Go to give its functions another shape, all would be left, and nothing else would show it.
	if _, before := run(t, plain, wazero.NewModuleConfig()); 2*after > before || slices.ContainsFunc(left, func(name string) bool { return strings.HasPrefix(name, "main.") }) {
		t.Errorf("the code is %d bytes, from %d. These were left: %v", after, before, left)
	}
}

func TestAModuleWithoutNamesIsRefused(t *testing.T) {
	file, err := wasmfile.Parse([]byte("\x00asm\x01\x00\x00\x00"))
	if err == nil {
		_, err = Module(file)
	}
	if err == nil || !strings.Contains(err.Error(), LinkerFlags) {
		t.Errorf("got %v", err)
	}
}
