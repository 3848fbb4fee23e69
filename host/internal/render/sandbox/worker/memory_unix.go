//go:build unix

package worker

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func (m *memory) reserve() (err error) {
	m.reserved, err = unix.Mmap(-1, 0, int(m.limit), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err == nil {
		adviseHugePages(m.reserved)
	}
	return err
}

// commit has nothing to do: the kernel supplies pages as they are touched.
func (m *memory) commit(uint64) error { return nil }

func (m *memory) release() {
	if m.reserved != nil {
		_ = unix.Munmap(m.reserved) // fails only for a range that was never mapped
	}
}

// fill gives the memory its first bytes. They are mapped, not read, since a run touches few of them.
func (m *memory) fill(data *image) (err error) {
	if data.size > 0 {
		_, err = unix.MmapPtr(int(data.Fd()), 0, unsafe.Pointer(&m.reserved[0]), uintptr(len(m.reserved[:data.size])), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	}
	return err
}
