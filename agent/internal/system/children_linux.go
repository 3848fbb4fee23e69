package system

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// childLock is a locked file that every program inherits. If the agent is killed, they hold it until they end.
var childLock atomic.Pointer[os.File]

// AwaitChildren waits for the programs that a killed run has left running, such as dpkg. Until release, this run's programs inherit the lock.
func AwaitChildren(name string) (release func(), _ error) {
	const limit = 5 * time.Minute
	file, err := os.OpenFile(name, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if Await(context.Background(), limit, func() error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }) != nil {
		return nil, errors.Join(problem.New("a program of a run that was killed is still running after %s", limit).Hint("`fuser -v %s` names it", name), file.Close())
	}
	childLock.Store(file)
	return func() {
		childLock.Store(nil)
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // also for any daemon that has inherited it
		_ = file.Close()                                   // nothing was written
	}, nil
}

// tether makes a cancellation kill the whole process group, and not just nsenter. It also passes on childLock.
func tether(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if lock := childLock.Load(); lock != nil {
		cmd.ExtraFiles = []*os.File{lock}
	}
}
