package sandbox

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Limits bound one call. A field that is zero is not set.
type Limits struct {
	Memory  size.Bytes    // linear memory
	Output  size.Bytes    // standard output and standard error together
	Timeout time.Duration // loading and compiling the module do not count
}

// DefaultLimits apply where the user set none.
var DefaultLimits = Limits{Memory: 2 * size.GiB, Output: 256 * size.MiB, Timeout: 2 * time.Minute}

// MaxMemory is all that a 32-bit module can address.
const MaxMemory = 4 * size.GiB

// Or fills the limits that are not set from others.
func (l Limits) Or(others Limits) Limits {
	return Limits{
		Memory:  cmp.Or(l.Memory, others.Memory),
		Output:  cmp.Or(l.Output, others.Output),
		Timeout: cmp.Or(l.Timeout, others.Timeout),
	}
}

// AtMost lowers the limits that are above those of a ceiling which are set.
func (l Limits) AtMost(ceiling Limits) Limits {
	ceiling = ceiling.Or(l)
	return Limits{Memory: min(l.Memory, ceiling.Memory), Output: min(l.Output, ceiling.Output), Timeout: min(l.Timeout, ceiling.Timeout)}
}

// LimitError says which limit a plugin passed.
type LimitError struct {
	Limit   string       // "time", "memory" or "output"
	Setting string       // the key in plugins.toml that raises it
	Value   fmt.Stringer // what it was set to
}

// Is matches [problem.Limit].
func (e *LimitError) Is(target error) bool { return target == problem.Limit }

func (e *LimitError) Error() string {
	return fmt.Sprintf("stopped at the %s limit of %s", e.Limit, e.Value)
}
