package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// PartName returns the file name of part n of a split bundle. All parts but the last have the same
// size, and `cat` joins them.
func PartName(name string, n int) string { return fmt.Sprintf("%s.%03d", name, n) }

// parts is the file of a bundle, or the parts of a split bundle, up to the first that is missing or cut off.
type parts struct {
	name  string
	split bool
	files []*os.File
	sizes []int64
}

// openParts takes the name of a bundle, or the name of its first part.
func openParts(name string) (*parts, error) {
	p := &parts{name: name}
	if whole, isPart := strings.CutSuffix(name, PartName("", 0)); isPart {
		p.name, p.split = whole, true
	} else if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		_, first := os.Stat(PartName(name, 0))
		_, second := os.Stat(PartName(name, 1))
		p.split = first == nil || second == nil
	}
	for n := 0; n == 0 || p.split && p.sizes[n-1] == p.sizes[0]; n++ {
		if p.split {
			name = PartName(p.name, n)
		}
		err := p.open(name)
		if n > 0 && errors.Is(err, fs.ErrNotExist) {
			break
		} else if p.split && errors.Is(err, fs.ErrNotExist) {
			return nil, problem.New("the bundle is incomplete: the part %s is missing", name).Hint("copy it again")
		} else if err != nil {
			p.close()
			return nil, err
		}
	}
	return p, nil
}

func (p *parts) open(name string) error {
	info, err := os.Stat(name)
	if name == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return problem.New("%s is a pipe or a device, and a bundle is read twice: to verify it, and to use it", name).Hint("save it as a file; the parts of a split one need no joining")
	} else if err != nil {
		return err
	} else if info.IsDir() {
		return problem.New("%s is a folder", name).Hint("name the bundle's file")
	}
	file, err := os.Open(name)
	if err == nil {
		p.files, p.sizes = append(p.files, file), append(p.sizes, info.Size())
	}
	return err
}

func (p *parts) close() {
	for _, file := range p.files {
		_ = file.Close() // it was only read
	}
}

func (p *parts) size() (total int64) {
	for _, size := range p.sizes {
		total += size
	}
	return total
}

func (p *parts) ReadAt(data []byte, at int64) (done int, err error) {
	for i, file := range p.files {
		if at >= p.sizes[i] {
			at -= p.sizes[i]
			continue
		}
		n, err := file.ReadAt(data[done:min(int64(len(data)), int64(done)+p.sizes[i]-at)], at)
		if done, at = done+n, 0; err != nil || done == len(data) {
			return done, err
		}
	}
	if len(data) == 0 {
		return 0, nil
	}
	return done, io.EOF
}

// incomplete returns the error for a bundle that ends early. length is its expected size, or 0 if that is unknown.
func (p *parts) incomplete(length int64) error {
	cause, last := "it is cut off", len(p.sizes)-1
	switch {
	case p.split && p.sizes[last] == p.sizes[0]:
		cause = "the part " + PartName(p.name, last+1) + " is missing"
	case p.split && p.sizes[last] > p.sizes[0]:
		cause = "the part " + PartName(p.name, 0) + " is cut off"
	case p.split:
		cause = "the part " + PartName(p.name, last) + " is cut off"
	}
	if length > 0 {
		cause += fmt.Sprintf(", so it ends after %s of %s", size.Bytes(p.size()), size.Bytes(length))
	}
	return problem.New("the bundle is incomplete: %s", cause).Hint("copy it again; for media that limit a file's size, create it with --split")
}
