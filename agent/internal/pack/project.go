package pack

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/host"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// AddProject adds to a manifest what a render used, and nothing else that lies in its folders. A file that it only
// saw to exist goes in empty.
func AddProject(m *bundle.Manifest, usage *host.Usage, to store.Store) error {
	root, err := os.OpenRoot(usage.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	m.Target = usage.Target
	for _, name := range slices.Sorted(maps.Keys(usage.Paths)) {
		file := bundle.File{Name: name}
		info, err := root.Lstat(name)
		switch {
		case err != nil:
		case info.Mode()&fs.ModeSymlink != 0:
			if file.Link, err = root.Readlink(name); err == nil && !filepath.IsLocal(path.Join(path.Dir(name), file.Link)) || path.IsAbs(file.Link) {
				err = problem.New("the link %s would lead nowhere on another machine", name).Hint("make it relative, and keep it inside the project")
			}
		case !info.IsDir():
			var data []byte
			if usage.Paths[name] {
				data, err = root.ReadFile(name)
			}
			if err == nil {
				file.Blob, err = to.Add(bytes.NewReader(data))
			}
		}
		if err != nil {
			return err
		}
		m.Project = append(m.Project, file)
	}

	downloads, err := store.Downloads()
	if err != nil {
		return err
	}
	for _, digest := range slices.Compact(slices.Sorted(slices.Values(usage.Downloads))) {
		data, err := downloads.Get(store.Digest(digest))
		if err != nil {
			return problem.New("%s: %w", digest, err).Hint("run `bulkhead pull`")
		}
		blob, err := to.Add(bytes.NewReader(data))
		if err != nil {
			return err
		}
		m.Downloads = append(m.Downloads, blob)
	}
	return nil
}
