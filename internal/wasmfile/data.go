package wasmfile

import "slices"

const (
	dataSection      = 11
	dataCountSection = 12
)

// How a plain segment of data or of a table starts.
const activeInFirst, i32Const, end = 0x00, 0x41, 0x0b

// TakeData removes the data segments, and returns what they make of the start of the module's memory. Go's
// linker leaves out every run of zeros, so a module has up to 100,000 segments, which take longer to decode than to copy.
//
// It changes nothing unless the segments are plain, close together, and used only to fill fresh memory.
func (f *File) TakeData() (image []byte) {
	var stored uint64
	for _, s := range f.sections {
		switch s.id {
		case dataCountSection: // instructions may name segments
			return nil
		case dataSection:
			stored += uint64(len(s.body))
		}
	}
	limit := min(f.InitialMemory(), 4*stored+2<<20)
	if f.each(dataSection, func(r *reader) {
		plain := r.byte() == activeInFirst && r.byte() == i32Const
		before := r.rest
		start := r.number()
		// The offset is signed, and reads the same as unsigned unless it is negative.
		plain = plain && !r.failed && before[len(before)-len(r.rest)-1]&0x40 == 0 && r.byte() == end
		data := r.sized()
		if r.failed = r.failed || !plain || start > limit || uint64(len(data)) > limit-start; !r.failed {
			image = append(image, make([]byte, max(0, int(start)+len(data)-len(image)))...)
			copy(image[start:], data)
		}
	}) {
		return nil
	}
	f.sections = slices.DeleteFunc(f.sections, func(s section) bool { return s.id == dataSection })
	return image
}
