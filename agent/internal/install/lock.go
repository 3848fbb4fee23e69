package install

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// NeedsLinux refuses a command that is about this machine, on any other system.
func NeedsLinux() error {
	if runtime.GOOS != "linux" {
		return problem.New("a node is a Linux machine, and this command runs on it").Hint("here, `node plan --facts` and the bundle commands work")
	}
	return nil
}

func needsRoot() error {
	if err := NeedsLinux(); err != nil || os.Geteuid() == 0 {
		return err
	}
	return problem.New("this needs root").Hint("run it with sudo; `node plan --facts` needs no privilege")
}

// lock returns the journal, which no other run changes until unlock.
func (j *Job) lock(ctx context.Context) (journal *converge.Journal, unlock func(), err error) {
	if err := needsRoot(); err != nil {
		return nil, nil, err
	}
	held := flock.New("/run/bulkhead-node.lock")
	locked, err := held.TryLock()
	if err == nil && !locked && j.WaitForLock {
		j.notify("waiting for an earlier run to end")
		locked, err = held.TryLockContext(ctx, time.Second)
	}
	if err != nil {
		return nil, nil, err
	} else if !locked {
		return nil, nil, problem.New("another `bulkhead node` command is changing this machine").Hint("wait for it to end")
	}
	release, err := system.AwaitChildren("/run/bulkhead-node-children.lock")
	if err != nil {
		return nil, nil, errors.Join(err, held.Unlock())
	}
	unlock = func() { release(); _ = held.Unlock() } // exiting unlocks it too
	if journal, err = converge.ReadJournal(); err != nil {
		unlock()
	}
	return journal, unlock, err
}
