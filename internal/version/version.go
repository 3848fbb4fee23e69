// Package version says which Bulkhead this is.
package version

import (
	"runtime/debug"
	"strings"
	"sync"
)

const module = "github.com/bulkhead/bulkhead"

// stamp is set by the Makefile, through the linker.
var stamp string

// String returns the version that the build stamped, else the one that the go
// command recorded, else "dev".
func String() string {
	if stamp != "" {
		return stamp
	}
	return Of(module)
}

// Of returns the version of a module that is linked into this program, or "dev".
func Of(path string) string {
	if info, ok := buildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == path && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "dev"
}

var buildInfo = sync.OnceValues(debug.ReadBuildInfo)

// Image returns the name that `make image` gives this version's image. It is in no
// registry, so that nobody else's image can be pulled in its place.
func Image() string { return "localhost/bulkhead:" + strings.ReplaceAll(String(), "+", "-") }
