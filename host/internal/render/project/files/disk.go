package files

import (
	"io"
	"io/fs"
	"os"
)

// Disk is a folder's files, by their paths within it. No method follows a link out.
type Disk interface {
	Lstat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
	Open(name string) (io.ReadCloser, error)
	ReadDir(name string) ([]fs.DirEntry, error) // sorted by name
	Close() error
}

// folder is the Disk of files as they are now.
type folder struct{ *os.Root }

// OpenFolder returns a folder's files as they are now.
func OpenFolder(dir string) (Disk, error) {
	root, err := os.OpenRoot(dir)
	return folder{root}, err
}

func (f folder) Open(name string) (io.ReadCloser, error) { return f.Root.Open(name) }

func (f folder) ReadDir(name string) ([]fs.DirEntry, error) {
	return fs.ReadDir(f.FS(), Relative(".", name))
}

// Replace has the project read its root and its mounts from other disks, which it then owns.
// diskOf is given each one's place, and returns nil to leave it as it is.
func (p *Project) Replace(diskOf func(dir string) Disk) {
	for i, m := range p.mounts {
		if disk := diskOf(m.dir); disk != nil {
			_ = m.root.Close() // nothing was written
			p.mounts[i].root = disk
		}
	}
}
