package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/go-jsonnet"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

//go:embed lib
var libraries embed.FS

// The built-in libraries can also be imported by their bare names.
const libraryPrefix = "internal:///lib/"

// importer looks beside the importing file, then in the search paths from first
// to last, then among the built-in libraries. Those come last so that a
// project's own utils.libsonnet means what it means to the jsonnet command.
// Only then does it try the search URLs.
type importer struct {
	paths, variablePaths, tankaPaths, urls []string
	dialect                                *dialect
	found                                  map[string]lookup
}

type lookup struct {
	contents jsonnet.Contents
	err      error
}

func (im *importer) Import(from, name string) (jsonnet.Contents, string, error) {
	var candidates []string
	switch {
	case strings.HasPrefix(name, "internal://") || strings.HasPrefix(from, libraryPrefix):
		candidates = []string{libraryPrefix + filepath.Base(name)}
	case strings.Contains(name, "://"), filepath.IsAbs(name) && !isURL(from):
		candidates = []string{name}
	default:
		candidates = []string{beside(from, name)}
		variablePaths := im.variablePaths
		if im.dialect.tanka {
			variablePaths = nil
		}
		im.dialect.mattered = im.dialect.mattered || len(variablePaths) > 0
		for _, dir := range slices.Concat(im.paths, variablePaths, im.tankaPaths) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
		candidates = append(candidates, libraryPrefix+name)
		for _, base := range im.urls {
			candidates = append(candidates, beside(strings.TrimSuffix(base, "/")+"/", name))
		}
	}

	var tried []string
	for _, candidate := range candidates {
		result := im.read(candidate, len(candidates) > 1)
		refusal, refused := errors.AsType[*abi.Refusal](result.err)
		switch {
		case result.err == nil:
			return result.contents, candidate, nil
		case slices.Contains(tried, candidate):
		case refused && refusal.Code == abi.CodeNotFound:
			tried = append(tried, candidate)
		case refused: // the file may be there
			return jsonnet.Contents{}, "", refusal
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

func isURL(name string) bool {
	return strings.Contains(name, "://") && !strings.HasPrefix(name, "internal:")
}

// beside resolves a name from the file or the URL that imports it.
func beside(from, name string) string {
	base, err := url.Parse(from)
	if err != nil || !isURL(from) {
		return filepath.Join(filepath.Dir(from), name)
	}
	return base.ResolveReference(&url.URL{Path: name}).String()
}

// read must give the very same contents each time, as go-jsonnet demands.
func (im *importer) read(path string, optional bool) lookup {
	result, known := im.found[path]
	if known {
		return result
	}
	var data []byte
	if name, builtIn := strings.CutPrefix(path, libraryPrefix); builtIn {
		data, result.err = libraries.ReadFile("lib/" + name)
	} else {
		local := path
		if isURL(path) {
			local, result.err = guest.Fetch(abi.Remote{URL: path, Optional: optional})
		}
		if result.err == nil {
			data, result.err = os.ReadFile(local)
		}
	}
	result.contents = jsonnet.MakeContentsRaw(data)
	im.found[path] = result
	return result
}

// mentions reports whether any file that was read has a word in it.
func (im *importer) mentions(word string) bool {
	for _, found := range im.found {
		if found.err == nil && strings.Contains(found.contents.String(), word) {
			return true
		}
	}
	return false
}
