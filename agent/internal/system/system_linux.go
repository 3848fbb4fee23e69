package system

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Owner returns a file's user and group.
func Owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// FreeSpace returns the bytes that are left for a folder.
func FreeSpace(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * stat.Frsize, err
}

// WallTime converts a time of the monotonic clock, as systemd gives them.
func WallTime(monotonic time.Duration) time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // that clock always exists
	return time.Now().Add(monotonic - time.Duration(now.Nano()))
}

// Unmount removes one mount, and fails if it is in use.
func Unmount(dir string) error { return unix.Unmount(dir, unix.UMOUNT_NOFOLLOW) }

// Isolate keeps what is unmounted under a mount from being unmounted under its peers.
func Isolate(dir string) error { return unix.Mount("", dir, "", unix.MS_SLAVE|unix.MS_REC, "") }
