// Package folder lets processes take turns in a folder, and makes temporary folders that a killed
// process does not leave behind for good.
package folder

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// patience is far longer than anyone holds a folder, unless they have been stopped.
var patience = 30 * time.Second

func lockOf(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// Lock waits until no other process holds a folder, and holds it until unlock is called or this
// process ends. It leaves no file. Where the file system cannot lock a folder, it holds nothing.
func Lock(ctx context.Context, dir string) (unlock func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := lockOf(dir)
	_, err = lock.TryLockContext(waiting, 20*time.Millisecond)
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	} else if errors.Is(err, context.DeadlineExceeded) {
		return nil, problem.New("another run has been writing in %s for %s", dir, patience).Hint("let it finish, or end it if it is stopped")
	}
	return func() { _ = lock.Close() }, nil // it was only read
}
