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

	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
	_ "github.com/bulkhead/bulkhead/host/internal/sandbox/worker" // makes this executable a worker
)

// Module is a plugin's code.
type Module struct {
	Name   string // for messages
	Digest string // a SHA-256 of the bytes, or of all that they are built from, in hex

	// Bytes is called only if there is no compiled copy.
	Bytes func(ctx context.Context, notify func(string)) ([]byte, error)
}

// Call is one run of a module, in a fresh instance.
type Call struct {
	Module Module
	Input  []byte
	Dir    string // the working folder, as the plugin sees it
	Limits Limits
	Timer  *Timer // holds the call to Limits.Timeout
	Random bool   // real randomness and real time

	// Patience, if set, is how long the running call keeps others from its core.
	// Unqueued calls take none, and wait for none.
	Patience time.Duration
	Unqueued bool

	// Answer gives the plugin its files, and the answers to its requests. An
	// error ends the call.
	Answer func(wire.Query) (wire.Answer, error)

	// Notify is told of anything that makes the call take long.
	Notify func(string)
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
	cacheDir string
	slots    chan struct{}

	mu   sync.Mutex
	idle []*process
}

// maxIdle bounds the memory that loaded modules hold between calls.
var maxIdle = 2*runtime.GOMAXPROCS(0) + 2

// NewPool returns a pool that keeps compiled modules in cacheDir, or nowhere if
// that is empty.
func NewPool(cacheDir string) *Pool {
	return &Pool{cacheDir: cacheDir, slots: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// Run makes a call, in the context that came with its timer. A plugin that exits, with any status, gives no error. One
// that passes a limit gives a [*LimitError]. With an error, the result still
// holds the log.
func (p *Pool) Run(ctx context.Context, call Call) (Result, error) {
	yield := func() {}
	if call.Timer.caller == nil && !call.Unqueued { // a caller's core is idle while it waits
		select {
		case p.slots <- struct{}{}:
			yield = sync.OnceFunc(func() { <-p.slots })
			defer yield()
		case <-ctx.Done():
			return Result{}, context.Cause(ctx)
		}
	}

	worker := p.take(call.Module.Digest)
	if worker == nil {
		var err error
		call.Timer.caller.Without(func() { worker, err = startProcess(ctx, call.Module, p.cacheDir, call.Notify) })
		if err != nil {
			return Result{}, err
		}
	}
	if call.Patience > 0 {
		defer time.AfterFunc(call.Patience, yield).Stop()
	}
	result, err := worker.run(ctx, call)
	if err != nil {
		worker.stop()
	} else {
		p.keep(worker)
	}
	return result, err
}

func (p *Pool) take(digest string) *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, (*process).ended)
	i := slices.IndexFunc(p.idle, func(worker *process) bool { return worker.digest == digest })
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
		worker.stop()
	}
	p.idle = nil
}
