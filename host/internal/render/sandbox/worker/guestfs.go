package worker

import (
	"bytes"
	"hash/fnv"
	"io"
	"io/fs"
	"path"

	errno "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/sys"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// An open file is held whole, outside the plugin's own memory, so these bound
// what a plugin can make the worker hold.
const (
	maxOpenFiles  = 1024
	maxOpenBytes  = 256 << 20
	maxPathLength = 4096
)

var errnos = map[wire.Failure]errno.Errno{
	wire.NotFound:   errno.ENOENT,
	wire.NotAFolder: errno.ENOTDIR,
	wire.Outside:    errno.EPERM,
	wire.Denied:     errno.EACCES,
	wire.LinkLoop:   errno.ELOOP,
	wire.NotALink:   errno.EINVAL,
	wire.Unreadable: errno.EIO,
}

// guestFS is all of a plugin's file system. It has no way to write.
type guestFS struct {
	host                 func(wire.Query) wire.Answer
	known                map[wire.Query]wire.Answer // stats, which tools repeat a great deal
	openFiles, openBytes int
}

func newGuestFS(host func(wire.Query) wire.Answer) *guestFS {
	return &guestFS{host: host, known: map[wire.Query]wire.Answer{}}
}

func (g *guestFS) ask(op wire.Op, name string) (wire.Answer, errno.Errno) {
	if len(name) > maxPathLength {
		return wire.Answer{}, errno.ENAMETOOLONG
	}
	query := wire.Query{Op: op, Arg: path.Join("/", name)}
	answer, found := g.known[query]
	if !found {
		answer = g.host(query)
		if op == wire.OpStat || op == wire.OpLstat {
			g.known[query] = answer
		}
		if op == wire.OpLstat && errnos[answer.Failure] == 0 && answer.Kind.Mode()&fs.ModeSymlink == 0 { // then a stat says the same
			g.known[wire.Query{Op: wire.OpStat, Arg: query.Arg}] = answer
		}
	}
	return answer, errnos[answer.Failure]
}

func (g *guestFS) Stat(name string) (sys.Stat_t, errno.Errno) { return g.stat(wire.OpStat, name) }

func (g *guestFS) Lstat(name string) (sys.Stat_t, errno.Errno) { return g.stat(wire.OpLstat, name) }

func (g *guestFS) stat(op wire.Op, name string) (sys.Stat_t, errno.Errno) {
	answer, failure := g.ask(op, name)
	now := fixedTime.UnixNano()
	return sys.Stat_t{Ino: inode(name), Mode: answer.Kind.Mode(), Nlink: 1, Size: answer.Size, Atim: now, Mtim: now, Ctim: now}, failure
}

func inode(name string) sys.Inode {
	hash := fnv.New64a()
	hash.Write([]byte(path.Join("/", name)))
	return hash.Sum64()
}

func (g *guestFS) Readlink(name string) (string, errno.Errno) {
	answer, failure := g.ask(wire.OpReadlink, name)
	return string(answer.Data), failure
}

func (g *guestFS) OpenFile(name string, flag errno.Oflag, _ fs.FileMode) (errno.File, errno.Errno) {
	if flag&(errno.O_WRONLY|errno.O_RDWR|errno.O_CREAT|errno.O_TRUNC|errno.O_APPEND) != 0 {
		return nil, errno.EROFS
	}
	op := wire.OpStat
	if flag&errno.O_NOFOLLOW != 0 {
		op = wire.OpLstat
	}
	stat, failure := g.stat(op, name)
	switch {
	case failure != 0:
		return nil, failure
	case stat.Mode&fs.ModeSymlink != 0:
		return nil, errno.ELOOP
	case flag&errno.O_DIRECTORY != 0 && !stat.Mode.IsDir():
		return nil, errno.ENOTDIR
	case g.openFiles >= maxOpenFiles || g.openBytes >= maxOpenBytes:
		return nil, errno.EIO
	}
	file := &guestFile{fs: g, name: name, stat: stat}
	if !stat.Mode.IsDir() {
		if failure := file.fetch(wire.OpRead); failure != 0 {
			return nil, failure
		}
	}
	g.openFiles++
	return file, 0
}

func (*guestFS) Mkdir(string, fs.FileMode) errno.Errno    { return errno.EROFS }
func (*guestFS) Chmod(string, fs.FileMode) errno.Errno    { return errno.EROFS }
func (*guestFS) Rename(string, string) errno.Errno        { return errno.EROFS }
func (*guestFS) Rmdir(string) errno.Errno                 { return errno.EROFS }
func (*guestFS) Unlink(string) errno.Errno                { return errno.EROFS }
func (*guestFS) Link(string, string) errno.Errno          { return errno.EROFS }
func (*guestFS) Symlink(string, string) errno.Errno       { return errno.EROFS }
func (*guestFS) Utimens(string, int64, int64) errno.Errno { return errno.EROFS }

// guestFile is an open file, or a folder, whose listing is fetched on first use.
type guestFile struct {
	errno.UnimplementedFile
	fs     *guestFS // nil once closed
	name   string
	stat   sys.Stat_t
	data   []byte
	offset int64
}

func (f *guestFile) fetch(op wire.Op) errno.Errno {
	answer, failure := f.fs.ask(op, f.name)
	f.data = answer.Data
	f.fs.openBytes += len(f.data)
	return failure
}

func (f *guestFile) Close() errno.Errno {
	if f.fs != nil {
		f.fs.openFiles--
		f.fs.openBytes -= len(f.data)
		f.fs, f.data = nil, nil
	}
	return 0
}

func (f *guestFile) Ino() (sys.Inode, errno.Errno)   { return f.stat.Ino, 0 }
func (f *guestFile) IsDir() (bool, errno.Errno)      { return f.stat.Mode.IsDir(), 0 }
func (f *guestFile) Stat() (sys.Stat_t, errno.Errno) { return f.stat, 0 }

func (f *guestFile) Read(into []byte) (int, errno.Errno) {
	n, failure := f.Pread(into, f.offset)
	f.offset += int64(n)
	return n, failure
}

func (f *guestFile) Pread(into []byte, offset int64) (int, errno.Errno) {
	switch {
	case f.stat.Mode.IsDir():
		return 0, errno.EISDIR
	case offset < 0:
		return 0, errno.EINVAL
	}
	return copy(into, f.data[min(offset, int64(len(f.data))):]), 0
}

// seekOffset keeps go vet from holding Seek to io.Seeker's signature, where
// wazero asks for its own.
type seekOffset = int64

func (f *guestFile) Seek(offset seekOffset, whence int) (int64, errno.Errno) {
	switch whence {
	case io.SeekCurrent:
		offset += f.offset
	case io.SeekEnd:
		offset += int64(len(f.data))
	}
	if offset < 0 || f.stat.Mode.IsDir() && offset != 0 {
		return 0, errno.EINVAL
	}
	f.offset = offset
	return offset, 0
}

func (f *guestFile) Readdir(n int) ([]errno.Dirent, errno.Errno) {
	if !f.stat.Mode.IsDir() {
		return nil, errno.EBADF
	}
	if len(f.data) == 0 {
		if failure := f.fetch(wire.OpList); failure != 0 {
			return nil, failure
		}
	}
	var entries []errno.Dirent
	for f.offset < int64(len(f.data)) && (n <= 0 || len(entries) < n) {
		entry, _, _ := bytes.Cut(f.data[f.offset:], []byte{0})
		f.offset += int64(len(entry)) + 1
		name := string(entry[1:])
		entries = append(entries, errno.Dirent{Ino: inode(path.Join(f.name, name)), Name: name, Type: wire.Kind(entry[0]).Mode().Type()})
	}
	return entries, 0
}

func (*guestFile) Write([]byte) (int, errno.Errno)         { return 0, errno.EBADF }
func (*guestFile) Pwrite([]byte, int64) (int, errno.Errno) { return 0, errno.EBADF }
func (*guestFile) Truncate(int64) errno.Errno              { return errno.EROFS }
func (*guestFile) Utimens(int64, int64) errno.Errno        { return errno.EROFS }
