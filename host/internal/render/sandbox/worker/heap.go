package worker

import (
	"os"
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
