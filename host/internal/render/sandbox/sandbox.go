// Package sandbox runs Wasm modules in worker processes that it can kill.
//
// A plugin learns nothing but its input and the answers of one function, which
// the caller supplies. Package worker is the other side.
package sandbox

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	_ "github.com/bulkhead/bulkhead/host/internal/render/sandbox/worker" // makes this executable a worker
	"github.com/bulkhead/bulkhead/internal/size"
)

// Module is a plugin's code.
type Module struct {
	Name   string // for messages
	Digest string // a SHA-256 of the bytes, or of all that they are built from, in hex

	// Bytes is called only if there is no compiled copy.
	Bytes func(ctx context.Context, notify func(string)) ([]byte, error)

	// Code, if it is set, returns machine code that was compiled with the binary, or nil. It must have no other source.
	Code func() []byte
}

func (m Module) code() []byte {
	if m.Code == nil {
		return nil
	}
	return m.Code()
}

// Call is one run of a module, in a fresh instance.
type Call struct {
	Module Module
	Input  []byte
	Dir    string // the working folder, as the plugin sees it
	Limits Limits
	Timer  *Timer   // holds the call to Limits.Timeout
	Args   []string // after the program's name
	Random bool     // real randomness and real time
	Seed   []byte   // or else that of the first random draw; a second one asks Answer

	// Shared says that others wait for the same pool, who must not suffer from this call. It keeps them
	// from its core only for a second, and the worker's own memory is bounded.
	Shared bool
	// Foreign says that the module is a stranger's too. Such modules are compiled one at a time.
	Foreign bool

	// Answer gives the plugin its files, and the answers to its requests. An
	// error ends the call.
	Answer func(wire.Query) (wire.Answer, error)

	// Notify is told of anything that makes the call take long.
	Notify func(string)
}

// maxCompileTime bounds how long a foreign module holds up the next.
const maxCompileTime = 2 * time.Minute

func (c Call) maxHeap() size.Bytes {
	if !c.Shared {
		return 0
	}
	return 2 * max(c.Limits.Memory, 256*size.MiB)
}

// Result is what a plugin left behind.
type Result struct {
	Status uint32
	Stdout []byte
	Stderr []byte // of a long log, the start and the end
}

// Pool runs calls, as many at once as there are cores. A worker loads one
// module, and serves one call at a time, so that killing it ends only that call.
// It is kept for the next call of its module.
type Pool struct {
	cacheDir  string
	slots     chan struct{}
	compiling chan struct{} // a foreign module
	mu        sync.Mutex
	idle      []*process
}

// maxIdle bounds the memory that loaded modules hold between calls.
var maxIdle = 2*runtime.GOMAXPROCS(0) + 2

// NewPool returns a pool that keeps compiled modules in cacheDir, or nowhere if
// that is empty.
func NewPool(cacheDir string) *Pool {
	return &Pool{cacheDir: cacheDir, slots: make(chan struct{}, runtime.GOMAXPROCS(0)), compiling: make(chan struct{}, 1)}
}

// ForeignSuffix makes the name of the folder that keeps foreign modules, from that of the others'.
const ForeignSuffix = "-foreign"

func (p *Pool) dirFor(call Call) string {
	if call.Foreign && p.cacheDir != "" {
		return p.cacheDir + ForeignSuffix
	}
	return p.cacheDir
}

// Run makes a call, in the context that came with its timer. A plugin that exits, with any status, gives no error. One
// that passes a limit gives a [*LimitError]. With an error, the result still
// holds the log.
func (p *Pool) Run(ctx context.Context, call Call) (Result, error) {
	var worker *process
	load := func() (err error) {
		if worker = p.take(call); worker == nil {
			call.Timer.caller.Without(func() { worker, err = p.startProcess(ctx, call) })
		}
		return err
	}
	if call.Foreign { // it has a queue of its own, and must not hold a core in it
		if err := load(); err != nil {
			return Result{}, err
		}
	}
	yield := func() {}
	if call.Timer.caller == nil { // a caller's core is idle while it waits
		select {
		case p.slots <- struct{}{}:
			yield = sync.OnceFunc(func() { <-p.slots })
			defer yield()
		case <-ctx.Done():
			if worker != nil {
				p.keep(worker)
			}
			return Result{}, context.Cause(ctx)
		}
	}
	if worker == nil {
		if err := load(); err != nil {
			return Result{}, err
		}
	}
	if call.Shared {
		defer time.AfterFunc(time.Second, yield).Stop()
	}
	result, err := worker.run(ctx, call)
	if err != nil {
		worker.stop()
	} else {
		p.keep(worker)
	}
	return result, err
}

func (p *Pool) take(call Call) *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(worker *process) bool {
		ended := worker.ended()
		if ended {
			worker.stop()
		}
		return ended
	})
	i := slices.IndexFunc(p.idle, func(worker *process) bool {
		return worker.digest == call.Module.Digest && worker.maxHeap == call.maxHeap()
	})
	if i < 0 {
		return nil
	}
	worker := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return worker
}

func (p *Pool) keep(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = append(p.idle, worker); len(p.idle) > maxIdle {
		p.idle[0].stop()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

// Close ends the idle workers. The pool starts new ones if it is used again.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		worker.kill() // so that they end side by side
	}
	for _, worker := range p.idle {
		worker.stop()
	}
	p.idle = nil
}
