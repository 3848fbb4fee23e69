package author

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// Inspection is what a module is and asks for. It is the output of `plugin inspect -o json`.
type Inspection struct {
	Digest     string              `json:"digest"`
	Size       int                 `json:"size"`
	Descriptor abi.Descriptor      `json:"descriptor,omitzero"`
	Imports    map[string][]string `json:"imports"`
}

// Inspect reads a plugin that a command line names, without running it.
func Inspect(ctx context.Context, typed, root string, notify func(string)) (Inspection, error) {
	var catalog plugin.Catalog
	if plugin.IsName(typed) {
		opened, done, err := OpenCatalog(".", root)
		if err != nil {
			return Inspection{}, err
		}
		defer done()
		catalog = opened
	}
	p, err := catalog.Named(typed)
	if err != nil {
		return Inspection{}, err
	}
	module, err := p.Module.Bytes(ctx, notify)
	if err != nil {
		return Inspection{}, err
	}
	file, err := wasmfile.Parse(module)
	if err != nil {
		return Inspection{}, err
	}
	imports, err := file.Imports()
	found := Inspection{Digest: string(store.DigestOf(module)), Size: len(module), Descriptor: p.Descriptor, Imports: map[string][]string{}}
	for _, imported := range imports {
		found.Imports[imported.Module] = append(found.Imports[imported.Module], imported.Name)
	}
	for from, names := range found.Imports {
		found.Imports[from] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return found, err
}

// OpenCatalog returns the plugins of a manifest, or of the one in a folder. Where there is none, it
// returns the built-ins. Call done when it is no longer used.
func OpenCatalog(name, root string) (_ plugin.Catalog, done func(), _ error) {
	if info, err := os.Stat(name); err != nil {
		return plugin.Catalog{}, nil, fmt.Errorf("cannot open %s: %w", name, errors.Unwrap(err))
	} else if info.IsDir() {
		name = filepath.Join(name, files.ManifestName)
	}
	if _, err := os.Stat(name); err != nil || source.KindOfFile(name) != source.Manifest {
		return plugin.Catalog{}, func() {}, nil
	}
	s, err := source.Open(name, source.Options{Root: root})
	if err != nil {
		return plugin.Catalog{}, nil, err
	}
	return s.Catalog, s.Close, nil
}
