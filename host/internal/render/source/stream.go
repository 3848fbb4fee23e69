package source

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"sync"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Stream is standard input, a pipe, or a file that is in no project.
type Stream struct {
	Name  string // of its file, which tells its format
	Label string // for messages
	dir   string // the file's folder, or else the current folder
	read  func() ([]byte, error)
}

func openStream(name, label, dir string, options Options, open func() (io.ReadCloser, error)) (*Source, error) {
	stream := &Stream{name, label, dir, sync.OnceValues(func() ([]byte, error) {
		r, err := open()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return size.ReadAll(r, 0, files.MaxFile)
	})}
	if err := options.check(Plain); err != nil {
		return nil, err
	}
	s := &Source{Stream: stream, Files: files.InMemory(tree.New()), Target: Target{Kind: Plain, Path: path.Join(abi.SourceDir, name), Dir: abi.SourceDir}}
	s.Manifest, s.Catalog = manifest.Implicit(manifest.Pipeline{Decrypt: options.Decrypt}), plugin.Beside(s.Files, abi.SourceDir)
	return s, nil
}

// Read returns all that the stream holds, also when it is called again. It gives up when the context ends.
func (s *Stream) Read(ctx context.Context) ([]byte, error) {
	ready := make(chan struct{})
	go func() {
		_, _ = s.read() // the call below gets the same result
		close(ready)
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-ready:
		return s.read()
	}
}

func (s *Stream) root() string {
	root, err := files.FindRoot(s.dir)
	if err != nil {
		root, _ = filepath.Abs(s.dir) // with no current folder, the origin is not checked
	}
	return root
}
