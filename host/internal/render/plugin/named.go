package plugin

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// IsName reports whether what the user typed is a plugin's name, and not a file
// or a reference.
func IsName(typed string) bool {
	return !strings.ContainsAny(typed, `/\`) && !strings.HasSuffix(typed, ".wasm")
}

// Named returns the plugin that a command line names: by its name in the
// catalog, by the path of its module, or by a pinned oci:// reference.
func (c Catalog) Named(typed string) (*Plugin, error) {
	if IsName(typed) || IsBuiltIn(typed) {
		return c.Find(typed)
	}
	name, _, _ := strings.Cut(path.Base(filepath.ToSlash(typed)), "@")
	module, err := moduleAt(typed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", typed, err)
	}
	p, err := FromModule(strings.TrimSuffix(name, ".wasm"), module)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", typed, err)
	}
	return p, nil
}

func moduleAt(typed string) ([]byte, error) {
	if !strings.HasPrefix(typed, "oci://") {
		return ReadModule(typed)
	}
	downloads, err := store.Downloads()
	if err != nil {
		return nil, err
	}
	module, err := remote.Pulled(downloads, typed)
	if errors.Is(err, store.ErrMissing) || errors.Is(err, store.ErrDamaged) {
		err = problem.Wrap(err).Hint("run `bulkhead pull %s`", typed)
	}
	return module, err
}

// ReadModule reads a file that the user named.
func ReadModule(name string) ([]byte, error) { return size.ReadFile(name, files.MaxModule) }
