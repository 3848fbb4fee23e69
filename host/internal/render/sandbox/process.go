package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// process is the host's end of one worker.
type process struct {
	digest  string
	maxHeap size.Bytes
	output  *os.File // our end of its standard output
	cmd     *exec.Cmd
	conn    *wire.Conn
	stderr  log           // the worker's own, which is empty unless it crashes
	done    chan struct{} // closed once it has ended
}

// startProcess returns a worker that has loaded the module.
func (pool *Pool) startProcess(ctx context.Context, call Call) (*process, error) {
	p := &process{digest: call.Module.Digest, maxHeap: call.maxHeap(), done: make(chan struct{})}
	if err := p.start(); err != nil {
		return nil, fmt.Errorf("cannot start the sandbox's worker process: %w", err)
	}
	defer context.AfterFunc(ctx, p.kill)()
	if err := p.load(ctx, pool, call); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *process) start() (err error) {
	if p.cmd, err = workerCommand(); err != nil {
		return err
	}
	p.cmd.Env = []string{wire.WorkerVariable + "=1", fmt.Sprint("GOMAXPROCS=", runtime.GOMAXPROCS(0))}
	p.cmd.Stderr = &p.stderr
	in, err := p.cmd.StdinPipe()
	if err != nil {
		return err
	}
	// Wait would close a pipe of its own, even before the worker's last words have been read.
	out, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	p.cmd.Stdout, p.output, p.conn = theirs, out, wire.NewConn(out, in)
	started := make(chan error)
	go func() {
		// Linux signals a child when the thread that started it ends, so
		// this one must last as long as the worker.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := p.cmd.Start()
		if started <- err; err == nil {
			_ = p.cmd.Wait() // lost reads the state
		}
	}()
	return <-started
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // fails only if it has ended

func (p *process) stop() {
	p.kill()
	<-p.done
	_ = p.output.Close() // it was only read
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// lost explains a broken pipe: either we killed the worker, or it crashed.
func (p *process) lost(ctx context.Context) error {
	p.stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if p.cmd.ProcessState.ExitCode() == wire.StatusHeapLimit {
		return problem.Limit.New("compiling the module, or parsing YAML for it, takes more than the limit of %s", p.maxHeap).Hint("raise %s: this limit is twice that", problem.PluginMemory)
	}
	cause, _, _ := strings.Cut(string(p.stderr.bytes()), "\n")
	return explainCap(problem.New("the sandbox's worker process ended unexpectedly (%s)", strings.TrimSuffix(p.cmd.ProcessState.String()+": "+cause, ": "))).
		Hint("the machine may be out of memory; if not, run `bulkhead cache clear` and try again")
}

func (p *process) load(ctx context.Context, pool *Pool, call Call) error {
	module, notify := call.Module, call.Notify
	err := p.conn.SendJSON(wire.TypeLoad, wire.Load{Name: module.Name, Digest: module.Digest, CacheDir: pool.dirFor(call), MaxHeap: int64(p.maxHeap), Trusted: !call.Foreign})
	queued := false
	for err == nil {
		var frame wire.Type
		var payload []byte
		if frame, payload, err = p.conn.Receive(); err != nil {
			break
		}
		switch frame {
		case wire.TypeNotice:
			notify(string(payload))
		case wire.TypeWantCode:
			err = p.conn.Send(wire.TypeCode, module.code())
		case wire.TypeWantModule:
			if call.Foreign && !queued {
				select {
				case pool.compiling <- struct{}{}:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, maxCompileTime, fmt.Errorf("compiling the module takes longer than the limit of %s", maxCompileTime))
				spare := context.AfterFunc(ctx, p.kill)
				defer func() { spare(); cancel(); <-pool.compiling }()
				queued = true
			}
			if payload, err = module.Bytes(ctx, notify); err != nil {
				return err
			}
			err = p.conn.Send(wire.TypeModule, payload)
		case wire.TypeLoaded:
			if len(payload) > 0 {
				return explainCap(problem.Wrap(problem.Parse(string(payload))))
			}
			return nil
		}
	}
	return p.lost(ctx)
}

// run makes one call. After an error the worker must be stopped.
func (p *process) run(ctx context.Context, call Call) (result Result, err error) {
	limits := call.Limits
	call.Timer.start()
	defer call.Timer.stop()
	spared := context.AfterFunc(ctx, p.kill)
	var stderr log
	defer func() {
		if !spared() && err == nil {
			err = context.Cause(ctx)
		}
		result.Stderr = stderr.bytes()
	}()

	err = p.conn.SendJSON(wire.TypeRun, wire.Run{Dir: call.Dir, Memory: uint64(limits.Memory), Random: call.Random, Seed: call.Seed, Args: call.Args})
	if err == nil {
		err = p.conn.Send(wire.TypeInput, call.Input)
	}
	var written size.Bytes
	for err == nil {
		var frame wire.Type
		var payload []byte
		if frame, payload, err = p.conn.Receive(); err != nil {
			break
		}
		switch frame {
		case wire.TypeStdout, wire.TypeStderr:
			if written += size.Bytes(len(payload)); written > limits.Output {
				return Result{}, &LimitError{"output", "output", limits.Output}
			}
			if frame == wire.TypeStdout {
				result.Stdout = append(result.Stdout, payload...)
			} else {
				_, _ = stderr.Write(payload) // cannot fail
			}
		case wire.TypeQuery:
			var answer wire.Answer
			if answer, err = call.Answer(wire.DecodeQuery(payload)); err != nil {
				return Result{}, err
			}
			err = p.conn.Send(wire.TypeAnswer, answer.Header(), answer.Data)
		case wire.TypeExit:
			result.Status, err = exitStatus(payload, limits)
			return result, err
		}
	}
	return Result{}, p.lost(ctx)
}

// explainCap names a cap on address space, if there is one, since Go and Wasm reserve far more than they use.
func explainCap(failure *problem.Error) *problem.Error {
	if limit := addressSpaceCap(); limit > 0 {
		return failure.Hint("this process's address space is capped at %s, as by `ulimit -v`; lift that, and cap real memory with a cgroup", limit)
	}
	return failure
}

func exitStatus(payload []byte, limits Limits) (uint32, error) {
	var exit wire.Exit
	switch err := json.Unmarshal(payload, &exit); {
	case err != nil:
		return 0, err
	case exit.Unreserved != "":
		return 0, explainCap(problem.Limit.New("cannot reserve %s of address space for the plugin's memory: %s", limits.Memory, exit.Unreserved)).Hint("to reserve less, lower %s", problem.PluginMemory)
	case exit.OutOfMemory && (exit.Status != 0 || exit.Trap != ""):
		return 0, &LimitError{"memory", "memory", limits.Memory}
	case exit.Trap != "":
		return 0, fmt.Errorf("the plugin crashed: %s", strings.TrimPrefix(exit.Trap, "module[] function[_start] failed: "))
	}
	return exit.Status, nil
}
