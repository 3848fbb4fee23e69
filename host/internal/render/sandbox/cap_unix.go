//go:build unix

package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/size"
)

// addressSpaceCap returns 0 if there is none.
func addressSpaceCap() size.Bytes {
	const asGoodAsNone = 1 << 46
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur >= asGoodAsNone {
		return 0
	}
	return size.Bytes(limit.Cur)
}
