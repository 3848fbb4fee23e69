package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bulkhead/bulkhead/internal/folder"

	"github.com/bulkhead/bulkhead/internal/bridge"
	"github.com/bulkhead/bulkhead/internal/store"
)

// AddProject adds what a render used, and nothing else that lies in its folders. A file that it only
// saw to exist goes in empty.
func (m *Manifest) AddProject(usage *bridge.Usage, to store.Store) error {
	root, err := os.OpenRoot(usage.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	m.Target = usage.Target
	for _, name := range slices.Sorted(maps.Keys(usage.Paths)) {
		file := File{Name: name}
		info, err := root.Lstat(name)
		switch {
		case err != nil:
		case info.Mode()&fs.ModeSymlink != 0:
			if file.Link, err = root.Readlink(name); err == nil && !filepath.IsLocal(path.Join(path.Dir(name), file.Link)) || path.IsAbs(file.Link) {
				err = fmt.Errorf("the link %s would lead nowhere on another machine\nhint: make it relative, and keep it inside the project", name)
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

	downloads, err := bridge.Downloads()
	if err != nil {
		return err
	}
	for _, digest := range slices.Compact(slices.Sorted(slices.Values(usage.Downloads))) {
		data, err := downloads.Get(digest)
		if err != nil {
			return fmt.Errorf("%s: %w\nhint: run `bulkhead pull`", digest, err)
		}
		blob, err := to.Add(bytes.NewReader(data))
		if err != nil {
			return err
		}
		m.Downloads = append(m.Downloads, blob)
	}
	return nil
}

// Unpack writes the project into a new folder, which the caller must remove, and
// puts its downloads where renders find them.
func (b *Bundle) Unpack() (dir string, err error) {
	downloads, err := bridge.Downloads()
	if err != nil {
		return "", err
	}
	return b.unpackWith(downloads)
}

func (b *Bundle) unpackWith(downloads store.Store) (dir string, err error) {
	for _, blob := range b.Downloads {
		if err := b.Extract(downloads, blob); err != nil {
			return "", err
		}
	}
	return b.UnpackProject(b.Copy)
}

// UnpackProject writes the project into a new folder, which the caller must remove.
func (m *Manifest) UnpackProject(contents Contents) (dir string, err error) {
	if dir, err = folder.Temp(""); err != nil {
		return "", err
	}
	if err := m.unpack(dir, contents); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

func (m *Manifest) unpack(dir string, contents Contents) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range m.Project {
		var data bytes.Buffer
		switch {
		case file.Link != "":
			err = root.Symlink(file.Link, file.Name)
		case file.Digest == "":
			err = root.MkdirAll(file.Name, 0o700)
		default:
			if err = contents(&data, file.Blob); err == nil {
				err = root.WriteFile(file.Name, data.Bytes(), 0o600)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
