package engine

import "runtime/debug"

// ballast is never touched, so it takes addresses and no memory. The collector
// counts it, and so runs rarely while the real heap is small. In Wasm it shares
// the plugin's one thread, and would otherwise take a third of a render.
var ballast []byte //nolint:unused // holding it is its use

func tuneCollector() {
	const most = 64 << 20
	ballast = make([]byte, min(debug.SetMemoryLimit(-1)/16, most))
}
