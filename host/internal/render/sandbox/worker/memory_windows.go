package worker

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func (m *memory) reserve() error {
	address, err := windows.VirtualAlloc(0, uintptr(m.limit), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err == nil {
		m.reserved = unsafe.Slice((*byte)(unsafe.Add(nil, address)), m.limit)
	}
	return err
}

func (m *memory) address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(m.reserved))) }

func (m *memory) commit(size uint64) error {
	_, err := windows.VirtualAlloc(m.address(), uintptr(max(size, pageSize)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

func (m *memory) release() {
	if m.reserved != nil {
		_ = windows.VirtualFree(m.address(), 0, windows.MEM_RELEASE) // fails only for a range that was never reserved
	}
}

// fill gives the memory its first bytes.
func (m *memory) fill(data *image) error {
	err := m.commit(uint64(data.size))
	if err == nil && data.size > 0 {
		_, err = data.ReadAt(m.reserved[:data.size], 0)
	}
	return err
}
