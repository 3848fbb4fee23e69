package worker

import (
	"os"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// guardHeap ends the worker if its own memory passes its limit before stop is called. That is for
// work whose cost a plugin decides, and that no plugin's memory holds: compiling, and parsing.
func (w *worker) guardHeap() (stop func()) {
	if w.maxHeap == 0 {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for ticks := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			if metrics.Read(heap); heap[0].Value.Uint64() > uint64(w.maxHeap) {
				os.Exit(wire.StatusHeapLimit)
			}
		}
	}()
	return func() { close(done) }
}

// allocated returns all that the worker has allocated so far.
func allocated() uint64 {
	total := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(total)
	return total[0].Value.Uint64()
}

// collectAfter collects between two runs, once enough has been allocated since the last time. It returns the new mark.
func collectAfter(last uint64) uint64 {
	const enough = 8 << 20
	if allocated()-last < enough {
		return last
	}
	runtime.GC()
	return allocated()
}
