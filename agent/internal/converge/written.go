package converge

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/store"
)

// bootPaths are patterns for what a machine's own system writes, and makes again in a new root.
var bootPaths = strings.Fields(`/dev /proc /run /sys /tmp /lost+found /.#* /etc/.* /etc/*- /etc/group /etc/gshadow /etc/passwd /etc/shadow
	/etc/ld.so.cache /etc/localtime /etc/machine-id /etc/mtab /etc/resolv.conf /etc/udev/hwdb.bin /var/.updated /var/cache/ldconfig /var/cache/private
	/var/lib/dbus /var/lib/private /var/lib/systemd /var/log/README /var/log/btmp /var/log/journal /var/log/lastlog /var/log/private /var/log/wtmp
	/var/tmp/systemd-private-*`)

func isBootPath(name string) bool {
	return strings.HasSuffix(name, newSuffix) || strings.HasSuffix(name, movedSuffix) || slices.ContainsFunc(bootPaths, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the patterns are well formed
		return matches
	})
}

// rootListing is what a machine has before it first boots, by path.
type rootListing map[string]rootEntry

type rootEntry struct {
	isFolder, isFile bool
	size, modified   int64
}

func (l rootListing) add(name string, e rootEntry) {
	l[name] = e
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		if _, known := l[dir]; !known {
			l[dir] = rootEntry{isFolder: true}
		}
	}
}

// listRoot returns an empty listing for an archive that has not been fetched.
func listRoot(root store.Blob) (rootListing, error) {
	listing := rootListing{}
	if root.Digest == "" || !Store.Has(root) {
		return listing, nil
	}
	return listing, feed(func(w io.Writer) error { return Store.Copy(w, root) }, func(r io.Reader) error {
		for archive := tar.NewReader(r); ; {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			listing.add(path.Join("/", header.Name), rootEntry{header.Typeflag == tar.TypeDir, header.Typeflag == tar.TypeReg, header.Size, header.ModTime.Unix()})
		}
	})
}

// writtenPath is a file or a whole folder that was written in a machine since it was unpacked.
type writtenPath struct {
	name     string
	replaces bool // it is a file of the root's, with other contents
	blocked  bool // where it would arrive is taken, or it holds a mount
}

// findWritten compares a slot with its archive. arrival is what the other slot has, and may be nil.
func (r *Run) findWritten(slot system.Place, root store.Blob, arrival rootListing) ([]writtenPath, error) {
	unpacked, err := listRoot(root)
	if err != nil || len(unpacked) == 0 {
		return nil, err
	}
	mounts, err := system.MountsUnder(slot.Root())
	if err != nil {
		return nil, err
	}
	isOurs := func(name string) bool { _, ours := r.Journal.Paths[slot.Root()+name]; return ours }
	written, err := compareWithRoot(slot.Root(), unpacked, arrival, isOurs)
	for i, w := range written {
		written[i].blocked = w.blocked || slices.ContainsFunc(mounts, func(mount string) bool { return within(slot.Root()+w.name, mount) || within(mount, slot.Root()+w.name) })
	}
	return written, err
}

func compareWithRoot(dir string, unpacked, arrival rootListing, isOurs func(name string) bool) (written []writtenPath, err error) {
	err = filepath.WalkDir(dir+"/", func(place string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // the machine may still be running
			return nil
		} else if err != nil {
			return err
		}
		name := path.Clean(strings.TrimPrefix(place, dir))
		original, inRoot := unpacked[name]
		there, taken := arrival[name]
		switch known := name == "/" || inRoot || isOurs(name); {
		case isBootPath(name):
		case entry.IsDir() && (known || there.isFolder):
			return nil
		case !known && (entry.IsDir() || entry.Type()&^fs.ModeSymlink == 0):
			written = append(written, writtenPath{name: name, blocked: taken})
		case original.isFile && entry.Type().IsRegular() && !isOurs(name):
			if info, err := entry.Info(); err == nil && (info.Size() != original.size || info.ModTime().Unix() != original.modified) {
				written = append(written, writtenPath{name: name, replaces: true, blocked: taken && there.size != original.size})
			}
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return written, err
}

// holdsData reports whether a path is, or holds, a link or a file that is not empty.
func holdsData(name string) (found bool) {
	err := filepath.WalkDir(name, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if found = err == nil && (info.Mode().IsRegular() && info.Size() > 0 || info.Mode()&os.ModeSymlink != 0); found {
			return fs.SkipAll
		} else if errors.Is(err, fs.ErrNotExist) { // a Pod has just removed it
			return nil
		}
		return err
	})
	return found || err != nil
}
