// Package worker is the process in which modules run. It is the host's own
// executable, started again: importing this package makes any program able to
// be its own worker, with no call in main.
//
// A worker opens no project file. It asks the host for everything that a plugin
// reads.
package worker

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"github.com/tetratelabs/wazero/sys"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func init() {
	if os.Getenv(wire.WorkerVariable) == "" {
		return
	}
	w := &worker{conn: wire.NewConn(os.Stdin, os.Stdout)}
	w.serve(context.Background())
}

type worker struct {
	conn    *wire.Conn
	name    string
	maxHeap int64 // or 0
	runtime wazero.Runtime
	module  wazero.CompiledModule
	data    *image // the start of its memory, if the module itself lacks that

	// These are the running instance's.
	answer []byte // to its latest request
	now    int64
	random *randomness // nil if it has the real one, and the real time
}

// serve never returns: the worker ends when the host kills it or goes away.
func (w *worker) serve(ctx context.Context) {
	exitWithHost()
	// A collection cannot finish while a plugin's code runs, and spins a core
	// until it can. So collect only when there is something to gain.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(idleHeap)

	var load wire.Load
	w.receiveJSON(wire.TypeLoad, &load)
	if w.name = load.Name; !load.Trusted {
		w.maxHeap = load.MaxHeap
	}
	if err := w.prepare(ctx, load); err != nil {
		w.send(wire.TypeLoaded, []byte(problem.Format(err)))
		os.Exit(0)
	}
	w.maxHeap = load.MaxHeap
	w.send(wire.TypeLoaded)
	for collected := allocated(); ; {
		var run wire.Run
		w.receiveJSON(wire.TypeRun, &run)
		memory := &memory{limit: run.Memory}
		w.check(w.conn.SendJSON(wire.TypeExit, w.run(ctx, run, w.receive(wire.TypeInput), memory)))
		memory.release()
		collected = collectAfter(collected)
	}
}

const idleHeap = 192 << 20

func (w *worker) prepare(ctx context.Context, load wire.Load) error {
	if err := w.load(ctx, load); err != nil {
		return err
	}
	if err := checkInterface(w.module); err != nil {
		return err
	}
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, w.runtime); err != nil {
		return err
	}
	return w.offerRequests(ctx)
}

func (w *worker) run(ctx context.Context, run wire.Run, input []byte, memory *memory) (exit wire.Exit) {
	if err := memory.reserve(); err != nil {
		return wire.Exit{Unreserved: err.Error()}
	}
	for _, defined := range w.module.ExportedMemories() {
		if uint64(defined.Min())*pageSize > run.Memory {
			return wire.Exit{Trap: "it cannot start", OutOfMemory: true}
		}
	}
	if w.data != nil {
		if err := memory.fill(w.data); err != nil {
			return wire.Exit{Trap: fmt.Sprintf("cannot read the plugin's data: %v", err)}
		}
	}
	w.answer, w.now, w.random = nil, fixedTime.Unix(), nil

	stdout := bufio.NewWriterSize(stream{w, wire.TypeStdout}, chunkSize)
	files := wazero.NewFSConfig().(sysfs.FSConfig).WithSysFSMount(newGuestFS(w.ask), "/")
	config := wazero.NewModuleConfig().
		WithName("").
		WithArgs(append([]string{"plugin"}, run.Args...)...).
		WithStdin(bytes.NewReader(input)).
		WithStdout(stdout).
		WithStderr(stream{w, wire.TypeStderr}).
		WithFSConfig(files).
		WithEnv("PWD", run.Dir).
		// Go's collector shares the plugin's one thread, so it should run
		// rarely, and in time to keep the plugin under its limit.
		WithEnv("GOGC", "300").
		WithEnv("GOMEMLIMIT", strconv.FormatUint(run.Memory/4*3, 10))
	if run.Random {
		config = config.WithRandSource(rand.Reader).WithSysWalltime().WithSysNanotime().WithSysNanosleep()
	} else {
		w.random = &randomness{worker: w}
		w.random.start(run.Seed)
		config = w.withFixedClock(config).WithRandSource(w.random)
	}

	instance, err := w.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, memory), w.module, config)
	if instance != nil {
		_ = instance.Close(ctx) // it holds no file that could fail to close
	}
	w.check(stdout.Flush())

	exit.OutOfMemory = memory.refused
	if exited, ok := errors.AsType[*sys.ExitError](err); ok {
		exit.Status = exited.ExitCode()
	} else if err != nil {
		exit.Trap = err.Error()
	}
	return exit
}

const chunkSize = 64 << 10

// stream passes a plugin's output on in small frames, so that the host can stop
// it at the limit.
type stream struct {
	worker *worker
	frame  wire.Type
}

func (s stream) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), chunkSize)
		s.worker.send(s.frame, rest[:n])
		rest = rest[n:]
	}
	return len(data), nil
}

func (w *worker) ask(query wire.Query) wire.Answer {
	w.send(wire.TypeQuery, query.Encode())
	return wire.DecodeAnswer(w.receive(wire.TypeAnswer))
}

func (w *worker) notify(format string, args ...any) {
	w.send(wire.TypeNotice, fmt.Appendf(nil, format, args...))
}

func (w *worker) send(t wire.Type, payload ...[]byte) { w.check(w.conn.Send(t, payload...)) }

func (w *worker) receive(t wire.Type) []byte {
	payload, err := w.conn.Expect(t)
	w.check(err)
	return payload
}

func (w *worker) receiveJSON(t wire.Type, message any) {
	w.check(json.Unmarshal(w.receive(t), message))
}

// check ends a worker that has lost its host.
func (w *worker) check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "lost the host:", err)
		os.Exit(1)
	}
}
