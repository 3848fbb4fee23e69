package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// ownerOnly is the mode of a bundle, which may hold Secrets.
const ownerOnly = 0o600

// output is where a bundle goes, and a folder to gather its contents in.
type output struct {
	name    string
	scratch store.Store
	// inPlace is set for a pipe, a device or a link, such as /dev/stdout, which is written to and never replaced.
	inPlace bool
}

func openOutput(name, key string) (*output, error) {
	o := &output{name: name}
	if existing, err := os.Stat(name); err == nil {
		if keyFile, err := os.Stat(key); err == nil && os.SameFile(existing, keyFile) {
			return nil, problem.New("-o %s is the key", name).Hint("name another file")
		} else if existing.IsDir() {
			return nil, problem.New("-o %s is a folder", name).Hint("name a file in it")
		}
	}
	// Beside the output, since the folder for temporary files may be memory.
	dir := filepath.Dir(name)
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		o.inPlace, dir = true, ""
	}
	scratch, err := folder.Temp(dir)
	o.scratch = store.Store(scratch)
	return o, err
}

func (o *output) close() { folder.Remove(string(o.scratch)) }

func (o *output) write(contents func(io.Writer) error) error {
	name := filepath.Join(string(o.scratch), "bundle")
	if o.inPlace {
		name = o.name
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, ownerOnly)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	isFile := err == nil && info.Mode().IsRegular()
	if isFile {
		err = file.Chmod(ownerOnly)
	}
	if err == nil {
		err = contents(file)
	}
	if err == nil && isFile {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil || o.inPlace {
		return err
	}
	return os.Rename(name, o.name)
}
