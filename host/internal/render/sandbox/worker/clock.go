package worker

import (
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/sys"
)

// fixedTime is the time of every file, and the wall time of a plugin that has not asked for another.
var fixedTime = time.Date(2022, time.January, 1, 0, 0, 0, 0, time.UTC)

// withFixedClock stops wall time. Monotonic time advances by a microsecond for
// each read, and by each sleep, which returns at once. A frozen monotonic clock
// would hang Go's sleep, and wazero's default of a millisecond for each read
// makes Go think that it is collecting too much to honour GOMEMLIMIT.
func (w *worker) withFixedClock(config wazero.ModuleConfig) wazero.ModuleConfig {
	var elapsed int64
	resolution := sys.ClockResolution(time.Microsecond)
	return config.
		WithWalltime(func() (int64, int32) { return w.now, 0 }, resolution).
		WithNanotime(func() int64 { elapsed += int64(time.Microsecond); return elapsed }, resolution).
		WithNanosleep(func(ns int64) { elapsed += ns })
}
