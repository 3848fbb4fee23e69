package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// maxTableEntries is some forty times what the largest Go plugin needs.
const maxTableEntries = 4 << 20

// load gets the module ready to run: from the cache if it can, and otherwise by
// compiling it. Trouble with the cache costs time, and is never an error.
func (w *worker) load(ctx context.Context, load wire.Load) error {
	switch {
	case interprets(ctx):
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
	w.notify("cannot keep the compiled %s plugin, so each run compiles it again: %v\nhint: set BULKHEAD_CACHE_DIR to a folder that you can write", w.name, err)
}

// interprets asks wazero which engine it chose. It has no call for that, so this
// looks at the type behind a compiled module.
func interprets(ctx context.Context) bool {
	r := wazero.NewRuntime(ctx)
	defer r.Close(ctx)
	empty, err := r.CompileModule(ctx, (&wasmfile.File{}).Bytes())
	if err != nil {
		return false
	}
	engine := reflect.ValueOf(empty).Elem().FieldByName("compiledEngine").Elem()
	return strings.Contains(engine.Type().String(), "interpreter")
}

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
	// WithCloseOnContextDone would slow Go plugins by a factor of 2.5. The host
	// kills this process instead.
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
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
