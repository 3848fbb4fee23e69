// Package bulkhead has nothing for a program to use: see package host. It carries the sources
// of the built-in plugins and of the SDK, which only the module's top folder can embed.
package bulkhead

import (
	"embed"

	"github.com/bulkhead/bulkhead/internal/sources"
)

//go:embed go.mod go.sum abi build/patches build/plugins internal/child internal/configs internal/folder internal/guestbuild internal/problem internal/wasmfile
//go:embed plugins/*/*.go plugins/*/plugin.json plugins/jsonnet/lib plugins/internal/*/*.go plugins/internal/kindtable/data/README.md
var files embed.FS

func init() { sources.Files = files }
