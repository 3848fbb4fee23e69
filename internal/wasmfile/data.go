package wasmfile

import "encoding/binary"

const (
	dataSection      = 11
	dataCountSection = 12
)

// JoinData joins data segments that lie close together, with zeros between. Go's
// linker leaves out every run of zeros, so a module has up to 100,000 segments,
// which take longer to decode than to copy.
//
// It changes nothing unless the segments are plain, in order, and used only to
// fill fresh memory.
func (f *File) JoinData() {
	for i, s := range f.sections {
		switch s.id {
		case dataCountSection: // instructions may name segments
			return
		case dataSection:
			if joined, ok := joinSegments(&reader{rest: s.body}); ok {
				f.sections[i].body = joined
			}
		}
	}
}

func joinSegments(r *reader) ([]byte, bool) {
	const activeInFirstMemory, i32Const, end, maxGap = 0x00, 0x41, 0x0b, 256
	type segment struct {
		offset []byte // as it was encoded
		start  uint64
		data   []byte
	}
	var joined []segment
	var filled uint64
	for count := r.number(); count > 0; count-- {
		if r.byte() != activeInFirstMemory || r.byte() != i32Const {
			return nil, false
		}
		before := r.rest
		start := r.number()
		offset := before[:len(before)-len(r.rest)]
		// The offset is signed, and reads the same as unsigned unless it is negative.
		if r.byte() != end || r.failed || start < filled || offset[len(offset)-1]&0x40 != 0 {
			return nil, false
		}
		if len(joined) == 0 || start-filled > maxGap {
			joined, filled = append(joined, segment{offset: offset, start: start}), start
		}
		last := &joined[len(joined)-1]
		last.data = append(append(last.data, make([]byte, start-filled)...), r.sized()...)
		filled = last.start + uint64(len(last.data))
	}

	body := binary.AppendUvarint(nil, uint64(len(joined)))
	for _, s := range joined {
		body = appendSized(append(append(append(body, activeInFirstMemory, i32Const), s.offset...), end), s.data)
	}
	return body, !r.failed
}
