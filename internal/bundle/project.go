package bundle

import (
	"bytes"
	"errors"
	"os"

	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Unpack writes the project into a new folder, which the caller must remove, and
// puts its downloads where renders find them.
func (b *Bundle) Unpack() (dir string, err error) {
	downloads, err := store.Downloads()
	if err != nil {
		return "", err
	}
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
