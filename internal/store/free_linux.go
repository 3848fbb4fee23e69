package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// free gives back the disk that the start of a file takes, where the file system can.
func free(file *os.File, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, length)
}
