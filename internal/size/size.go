// Package size reads and prints amounts of memory, such as "256MiB", and holds input to them.
package size

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Bytes is an amount of memory.
type Bytes int64

// The units that sizes are printed in.
const (
	KiB Bytes = 1 << 10
	MiB Bytes = 1 << 20
	GiB Bytes = 1 << 30
)

// units takes Kubernetes' spellings too. It leaves out a lone "m", which means
// a thousandth there.
var units = map[string]Bytes{
	"b": 1, "kib": KiB, "mib": MiB, "gib": GiB, "ki": KiB, "mi": MiB, "gi": GiB, "kb": 1e3, "mb": 1e6, "gb": 1e9,
}

// Parse reads a positive number and its unit.
func Parse(text string) (Bytes, error) {
	unit := strings.TrimLeft(text, "0123456789. ")
	number, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, unit)), 64)
	bytes := number * float64(units[strings.ToLower(strings.TrimSpace(unit))])
	if err != nil || bytes < 1 || bytes > math.MaxInt64/2 {
		return 0, fmt.Errorf("%q is not a size; write a number and a unit, such as \"256MiB\"", text)
	}
	return Bytes(bytes), nil
}

// String returns the size in the largest unit that it fills, to one decimal.
func (b Bytes) String() string {
	unit, name := Bytes(1), "B"
	switch {
	case b >= GiB:
		unit, name = GiB, "GiB"
	case b >= MiB:
		unit, name = MiB, "MiB"
	case b >= KiB:
		unit, name = KiB, "KiB"
	}
	return strings.TrimSuffix(strconv.FormatFloat(float64(b)/float64(unit), 'f', 1, 64), ".0") + name
}
