package worker

import (
	"io"

	"github.com/tetratelabs/wazero/experimental"
)

const pageSize = 64 << 10

// memory is the linear memory of one instance. All that it may grow to is
// reserved at the start, so growing never copies.
type memory struct {
	limit    uint64
	reserved []byte
	refused  bool
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Reallocate(size uint64) []byte {
	if size > m.limit || m.commit(size) != nil {
		m.refused = true
		return nil
	}
	return m.reserved[:size:size]
}

// Free leaves the work to release, which runs once the host has its answer.
func (m *memory) Free() {}

// fill gives the memory its first bytes.
func (m *memory) fill(data *io.SectionReader) error {
	err := m.commit(uint64(data.Size()))
	if err == nil && data.Size() > 0 {
		_, err = data.ReadAt(m.reserved[:data.Size()], 0)
	}
	return err
}
