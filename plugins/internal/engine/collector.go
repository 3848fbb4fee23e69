package engine

import (
	"runtime"
	"runtime/debug"
)

// firstCollection is the size of heap below which collecting is not worth its time.
const firstCollection = 160 << 20

// tuneCollector lets the heap reach firstCollection before Go first collects,
// and from then on lets it triple between collections. Most renders are over
// before the first.
func tuneCollector() {
	limit := debug.SetMemoryLimit(-1)
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(min(limit, firstCollection))
	runtime.AddCleanup(new([32]byte), func(limit int64) {
		debug.SetGCPercent(200)
		debug.SetMemoryLimit(limit)
	}, limit)
}
