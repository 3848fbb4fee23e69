//go:build !linux

package system

import (
	"errors"
	"io/fs"
	"os/exec"
	"time"
)

// These let the agent compile. Whatever would call them has refused to run here.

func Owner(fs.FileInfo) (uid, gid int) { return -1, -1 }
func FreeSpace(string) (int64, error)  { return 0, errors.ErrUnsupported }
func WallTime(time.Duration) time.Time { return time.Time{} }
func Unmount(string) error             { return errors.ErrUnsupported }
func Isolate(string) error             { return errors.ErrUnsupported }

// AwaitChildren has nothing to wait for.
func AwaitChildren(string) (release func(), _ error) { return func() {}, nil }

func tether(*exec.Cmd) {}
