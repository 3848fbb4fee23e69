package cache

import (
	"os"
	"syscall"
)

// checkPrivate leaves the matter to the access list of the user's profile.
func checkPrivate(string) error { return nil }

// creationMark returns a number that the system gave a file, and that a
// checkout cannot choose or foresee.
func creationMark(name string) (int64, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds(), nil
}
