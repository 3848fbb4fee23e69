package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/go-jsonnet"

	"github.com/bulkhead/bulkhead/plugins/internal/engine"
)

//go:embed lib
var libraries embed.FS

// The built-in libraries can also be imported by their bare names.
const libraryPrefix = "internal:///lib/"

var errRemote = errors.New("remote files are not supported\nhint: copy the library into the project, for example with jsonnet-bundler")

// importer looks beside the importing file, then in the search paths from first
// to last, then among the built-in libraries. Those come last so that a
// project's own utils.libsonnet means what it means to the jsonnet command.
type importer struct {
	paths []string
	found map[string]lookup
}

type lookup struct {
	contents jsonnet.Contents
	err      error
}

func newImporter(paths []string) *importer {
	return &importer{paths: paths, found: map[string]lookup{}}
}

func (im *importer) Import(from, name string) (jsonnet.Contents, string, error) {
	var candidates []string
	switch {
	case strings.HasPrefix(name, "internal:///") || strings.HasPrefix(from, libraryPrefix):
		candidates = []string{libraryPrefix + filepath.Base(name)}
	case strings.Contains(name, "://"):
		return jsonnet.Contents{}, "", fmt.Errorf("cannot import %s: %w", engine.WithoutCredentials(name), errRemote)
	case filepath.IsAbs(name):
		candidates = []string{name}
	default:
		candidates = []string{filepath.Join(filepath.Dir(from), name)}
		for _, dir := range im.paths {
			candidates = append(candidates, filepath.Join(dir, name))
		}
		candidates = append(candidates, libraryPrefix+name)
	}

	var tried []string
	for _, candidate := range candidates {
		switch result := im.read(candidate); {
		case result.err == nil:
			return result.contents, candidate, nil
		case errors.Is(result.err, syscall.EPERM):
			// A file may be there. To go on would quietly give another result
			// than the jsonnet command does.
			return jsonnet.Contents{}, "", fmt.Errorf("cannot read %s: outside the project root", candidate)
		case !errors.Is(result.err, fs.ErrNotExist) && !errors.Is(result.err, fs.ErrInvalid):
			return jsonnet.Contents{}, "", fmt.Errorf("cannot read %s: %w", candidate, errors.Unwrap(result.err))
		case !strings.HasPrefix(candidate, libraryPrefix) || len(candidates) == 1:
			tried = append(tried, candidate)
		}
	}
	return jsonnet.Contents{}, "", fmt.Errorf("couldn't open import %q: tried %s\nhint: if it is a library, add its folder with -J, or to jsonnetPaths",
		name, strings.Join(tried, ", "))
}

// read must give the very same contents each time, as go-jsonnet demands.
func (im *importer) read(path string) lookup {
	result, known := im.found[path]
	if known {
		return result
	}
	var data []byte
	if name, builtIn := strings.CutPrefix(path, libraryPrefix); builtIn {
		data, result.err = libraries.ReadFile("lib/" + name)
	} else {
		data, result.err = os.ReadFile(path)
	}
	result.contents = jsonnet.MakeContentsRaw(data)
	im.found[path] = result
	return result
}
