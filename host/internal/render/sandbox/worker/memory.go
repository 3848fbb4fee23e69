package worker

import (
	"os"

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

// image is a file with the start of a module's memory.
type image struct {
	*os.File
	size int64
}
