package worker

import "golang.org/x/sys/unix"

// adviseHugePages spares a page fault for every 4 KiB that a plugin touches.
func adviseHugePages(memory []byte) {
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only advice
}

// exitWithHost has nothing to do: the host asked the kernel to kill us when it dies.
func exitWithHost() {}
