package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"golang.org/x/sys/cpu"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// maxTableEntries is some forty times what the largest Go plugin needs.
const maxTableEntries = 4 << 20

// load gets the module ready to run: from the cache if it can, and otherwise by
// compiling it. Trouble with the cache costs time, and is never an error.
func (w *worker) load(ctx context.Context, load wire.Load) error {
	switch {
	case !canCompile():
		w.notify("wazero cannot generate machine code on this system, so the %s plugin runs in its interpreter, many times slower", w.name)
	case load.CacheDir != "":
		entry := newCompiled(load.CacheDir, load.Digest)
		if w.loadCompiled(ctx, entry) {
			return nil
		}
		err := w.compileAndKeep(ctx, entry)
		if err == nil || w.module != nil {
			if err != nil {
				w.notifyNotKept(err)
			}
			return nil
		}
		if errors.Is(err, errHeldUp) {
			w.notify("%v after %s, so this run compiles the %s plugin for itself", err, compilePatience, w.name)
			break
		}
		// Was it the module or the cache? A compile without the cache tells.
		if err := w.compile(ctx, w.fetchModule, ""); err != nil {
			return err
		}
		w.notifyNotKept(err)
		return nil
	}
	return w.compile(ctx, w.fetchModule, "")
}

func (w *worker) notifyNotKept(err error) {
	w.notify("%s", problem.Format(problem.New("cannot keep the compiled %s plugin, so each run compiles it again: %v", w.name, err).
		Hint("set BULKHEAD_CACHE_DIR to a folder that you can write")))
}

// canCompile reports whether wazero can generate machine code here. Its compiler needs SSE 4.1 on
// amd64, and panics on another kind of processor, or where no memory may be executable.
var canCompile = sync.OnceValue(func() bool {
	defer func() { _ = recover() }() // the result is then false
	ctx := context.Background()
	return (runtime.GOARCH == "arm64" || cpu.X86.HasSSE41) && wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigCompiler()).Close(ctx) == nil
})

func (w *worker) fetchModule() (*wasmfile.File, error) {
	w.send(wire.TypeWantModule)
	file, err := wasmfile.Parse(w.receive(wire.TypeModule))
	if err != nil {
		return nil, err
	}
	return file, file.CapTables(maxTableEntries)
}

// compile makes the module the worker's own, and leaves its code in cacheDir
// unless that is empty.
func (w *worker) compile(ctx context.Context, source func() (*wasmfile.File, error), cacheDir string) error {
	file, err := source()
	if err != nil {
		return err
	}
	// Compiling makes far more garbage than the settings for running allow for.
	percent, limit := debug.SetGCPercent(100), debug.SetMemoryLimit(cmp.Or(w.maxHeap/4*3, 1<<62))
	defer w.guardHeap()()
	defer func() {
		debug.FreeOSMemory()
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}()
	w.runtime, w.module, err = compileModule(ctx, file.Bytes(), cacheDir)
	if err != nil {
		return fmt.Errorf("cannot compile the module: %w", err)
	}
	return nil
}

func compileModule(ctx context.Context, module []byte, cacheDir string) (wazero.Runtime, wazero.CompiledModule, error) {
	config := wazero.NewRuntimeConfigInterpreter()
	if canCompile() {
		config = wazero.NewRuntimeConfigCompiler()
	}
	// WithCloseOnContextDone would slow Go plugins by a factor of 2.5. The host
	// kills this process instead.
	config = config.WithDebugInfoEnabled(false)
	if cacheDir != "" {
		cache, err := wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, nil, err
		}
		config = config.WithCompilationCache(cache)
	}
	r := wazero.NewRuntimeWithConfig(ctx, config)
	compiled, err := r.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), module)
	return r, compiled, err
}

// checkInterface explains why a valid module is still no plugin.
func checkInterface(module wazero.CompiledModule) error {
	const hint = "build the plugin as a WASI preview 1 command; with Go, set GOOS=wasip1 GOARCH=wasm"
	for _, function := range module.ImportedFunctions() {
		switch from, name, _ := function.Import(); from {
		case wasi_snapshot_preview1.ModuleName, abi.ImportModule:
		case "gojs", "go":
			return problem.New("the module was built for GOOS=js").Hint(hint)
		default:
			return problem.New("the module imports %s.%s, which the sandbox does not offer", from, name).Hint(hint)
		}
	}
	if module.ExportedFunctions()["_start"] == nil || len(module.ExportedMemories()) == 0 {
		return problem.New("the module does not export _start and its memory").Hint(hint)
	}
	return nil
}
