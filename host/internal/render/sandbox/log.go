package sandbox

import (
	"fmt"
	"slices"
)

const keptAtEachEnd = 128 << 10

// log keeps the start and the end of a stream, which is where causes are.
type log struct {
	head, tail []byte
	total      int
}

func (l *log) Write(data []byte) (int, error) {
	l.total += len(data)
	n := min(len(data), keptAtEachEnd-len(l.head))
	l.head = append(l.head, data[:n]...)
	if l.tail = append(l.tail, data[n:]...); len(l.tail) > 2*keptAtEachEnd {
		l.tail = slices.Clone(l.tail[len(l.tail)-keptAtEachEnd:])
	}
	return len(data), nil
}

func (l *log) bytes() []byte {
	var gap []byte
	if dropped := l.total - len(l.head) - len(l.tail); dropped > 0 {
		gap = fmt.Appendf(nil, "\n[%d bytes left out]\n", dropped)
	}
	return slices.Concat(l.head, gap, l.tail)
}
