//go:build unix

package cache

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func checkPrivate(dir string) error {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if int(stat.Uid) != os.Geteuid() || stat.Mode&0o077 != 0 {
		return fmt.Errorf("%s must belong to you and be closed to others (mode 700), since it holds machine code", dir)
	}
	return nil
}

// creationMark returns a number that the system gave a file, and that nobody
// who supplies the file can choose or foresee.
func creationMark(name string) (int64, error) {
	var stat unix.Stat_t
	err := unix.Lstat(name, &stat)
	return stat.Ctim.Nano(), err
}
