package cli

import (
	"cmp"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/size"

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
	// split is the size of each part, or 0 for one file.
	split size.Bytes

	written []string
	file    *os.File
	room    int64 // bytes left in file
}

const maxParts = 1000

func openOutput(name, key, split string) (o *output, err error) {
	if o = (&output{name: name}); split != "" {
		if o.split, err = size.Parse(split); err != nil || o.split < size.MiB {
			return nil, problem.New("--split is a size of at least 1MiB, not %q", split).Hint("for FAT32, write 4095MiB")
		}
	}
	if name == "-" {
		return nil, problem.New("-o takes a file's name").Hint("for standard output, write /dev/stdout")
	} else if existing, err := os.Stat(name); err == nil {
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
	if o.inPlace && o.split > 0 {
		return nil, problem.New("--split writes files, and -o %s is none", name)
	}
	scratch, err := folder.Temp(dir)
	o.scratch = store.Store(scratch)
	return o, err
}

func (o *output) close() { folder.Remove(string(o.scratch)) }

func (o *output) write(contents func(io.Writer) error) error {
	if err := errors.Join(contents(o), o.endFile()); err != nil || o.inPlace {
		return err
	}
	// Nothing of an earlier bundle of this name may stay.
	for n := 0; os.Remove(bundle.PartName(o.name, n)) == nil; n++ {
	}
	if o.split == 0 {
		return os.Rename(o.written[0], o.name)
	}
	_ = os.Remove(o.name) // as a rule there is none
	for n, name := range o.written {
		if err := os.Rename(name, bundle.PartName(o.name, n)); err != nil {
			return err
		}
	}
	return nil
}

// Write goes on in a new file whenever one is full.
func (o *output) Write(data []byte) (done int, err error) {
	for done < len(data) && err == nil {
		if o.room == 0 {
			if err := errors.Join(o.endFile(), o.startFile()); err != nil {
				return done, err
			}
		}
		var n int
		n, err = o.file.Write(data[done : done+int(min(o.room, int64(len(data)-done)))])
		done, o.room = done+n, o.room-int64(n)
	}
	return done, err
}

func (o *output) startFile() (err error) {
	name := bundle.PartName(filepath.Join(string(o.scratch), "bundle"), len(o.written))
	if o.inPlace {
		name = o.name
	} else if len(o.written) == maxParts {
		return problem.New("the bundle would have more than %d parts", maxParts).Hint("raise --split")
	}
	o.written, o.room = append(o.written, name), cmp.Or(int64(o.split), math.MaxInt64)
	if o.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, ownerOnly); err != nil {
		return err
	} else if o.isFile() {
		return o.file.Chmod(ownerOnly)
	}
	return nil
}

func (o *output) isFile() bool {
	info, err := o.file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (o *output) endFile() (err error) {
	if o.file == nil {
		return nil
	} else if o.isFile() {
		err = o.file.Sync()
	}
	err, o.file = errors.Join(err, o.file.Close()), nil
	return err
}
