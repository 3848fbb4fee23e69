// Package optimize rewrites a module from Go's compiler, so that wazero makes less and faster
// machine code of it. The result is plain Wasm, which the sandbox validates and confines like any other.
//
// Go makes each function one loop around a jump table, since a goroutine may resume after any call. It
// also reads the stack pointer again after each call. So wazero sees no loops, and checks the bounds of
// every access to the stack, with some 50 bytes of code each time. The rewritten function has:
//
//   - real branches and loops, and a dispatch that only a resuming goroutine passes through (order.go);
//   - one check for its whole frame, one for all global variables, and one for each struct (address.go);
//   - one shared call for all of its nil checks, and no use for a table (table.go).
//
// A function that does not have the compiler's usual shape is left as it is.
package optimize

import (
	"errors"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// LinkerFlags are those that the module must be linked with. They keep the functions' names, and stop the
// collector from shrinking stacks. A stack then moves only while all of its functions are unwound.
const LinkerFlags = "-s=false -X=runtime.godebugDefault=gcshrinkstackoff=1"

// The runtime's functions that are told by name.
const (
	nilPanic    = "runtime.sigpanic"
	deferReturn = "runtime.deferreturn" // recover resumes just before a call of it
)

var neverReturns = regexp.MustCompile(`^runtime\.(sigpanic|gopanic|throw|morestack(_noctxt)?|goPanic\w+|panic(Index|Slice|Bounds|dottype|nildottype|wrap|divide|shift|makeslice|rangestate)\w*)$`)

type module struct {
	functions    []wasmfile.Function
	neverReturns []bool
	dataEnd      int64 // the size that its memory starts with
}

// Module rewrites the functions, and returns the names of those that it has left.
func Module(file *wasmfile.File) (left []string, err error) {
	m := module{dataEnd: int64(file.InitialMemory())}
	if m.functions, err = file.Functions(); err != nil {
		return nil, err
	} else if !slices.ContainsFunc(m.functions, func(f wasmfile.Function) bool { return f.Name == nilPanic }) {
		return nil, errors.New("the module does not name its functions; link it with " + LinkerFlags)
	}
	for _, f := range m.functions {
		m.neverReturns = append(m.neverReturns, neverReturns.MatchString(f.Name))
	}
	rewritten, kept := slices.Clone(m.functions), make([]bool, len(m.functions))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range m.functions {
		group.Go(func() error {
			if f.Body != nil {
				d := decode(f.Body)
				if rewritten[i].Body = m.rewrite(f, d); rewritten[i].Body == nil {
					rewritten[i].Body, kept[i] = m.withoutTable(f.Body, d), true
				}
			}
			return nil
		})
	}
	err = group.Wait()
	for i, f := range m.functions {
		if kept[i] {
			left = append(left, f.Name)
		}
	}
	return left, errors.Join(err, file.SetBodies(rewritten), m.replaceTable(file))
}

// unusual is the panic with which any stage leaves a function as it is.
type unusual struct{}

func require(usual bool) {
	if !usual {
		panic(unusual{})
	}
}

// rewrite returns nil for a function that is to be left.
func (m *module) rewrite(original wasmfile.Function, d decoded) (body []byte) {
	defer func() {
		if cause := recover(); cause != nil && cause != (unusual{}) {
			panic(cause)
		}
	}()
	require(followsGoConvention(original))
	f := m.split(d)
	top := f.order()
	f.translate(top)
	return f.encode(top)
}
