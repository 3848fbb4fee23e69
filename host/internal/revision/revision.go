// Package revision serves a folder as it was at a git commit. It writes nothing, in
// the checkout or anywhere else, and reads from git only what is asked for.
package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Git's modes.
const (
	modeFolder    = "040000"
	modeLink      = "120000"
	modeSubmodule = "160000"
)

type repository struct {
	ctx context.Context // of the command, since a disk's methods take none
	dir string
}

func (r repository) run(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(r.ctx, "git", append([]string{"--no-optional-locks", "-C", r.dir}, args...)...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		err = errors.New(strings.TrimPrefix(message, "fatal: "))
	}
	return output, err
}

func (r repository) list(args ...string) ([]string, error) {
	output, err := r.run(args...)
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}

// Resolve returns the commit that a name means in a folder's repository. A name that
// ends in "..." means the commit at which HEAD left it.
func Resolve(ctx context.Context, dir, name string) (string, error) {
	r := repository{ctx, dir}
	if _, err := r.run("rev-parse", "--show-toplevel"); err != nil {
		return "", fmt.Errorf("git: %w\nhint: a revision needs git, and a project that is in a checkout", err)
	}
	const hint = "hint: a shallow clone may lack it; fetch it, or check out with the whole history"
	other, forked := strings.CutSuffix(strings.Replace(name, "...HEAD", "...", 1), "...")
	commit, err := r.run("rev-parse", "--verify", "--quiet", "--end-of-options", other+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("the repository has no revision %q\n%s", other, hint)
	}
	if forked {
		if commit, err = r.run("merge-base", strings.TrimSpace(string(commit)), "HEAD"); err != nil {
			return "", fmt.Errorf("%s and HEAD have no commit in common\n%s", other, hint)
		}
	}
	return strings.TrimSpace(string(commit)), nil
}

// disk is a [files.Disk]. What has not changed is read from the checkout, and so is
// what git ignores, such as vendored libraries and built plugins.
type disk struct {
	checkout files.Disk
	nodes    map[string]*node
}

type node struct {
	name, mode string
	children   []fs.DirEntry

	inCheckout bool // and so is all beneath it
	contents   func() ([]byte, error)
	submodule  func() (files.Disk, error)
	opened     files.Disk
}

// Open returns a folder as it was at a commit. If it is to be exact, nothing that the
// checkout has or says affects it.
func Open(ctx context.Context, dir, commit string, exact bool) (files.Disk, error) {
	r := repository{ctx, dir}
	var tree, changed, ignored []string
	var group errgroup.Group
	group.Go(func() (err error) { tree, err = r.list("ls-tree", "-r", "-z", commit); return err })
	if !exact {
		group.Go(func() (err error) {
			changed, err = r.list("diff-index", "--name-only", "--relative", "--no-renames", "--ignore-submodules=none", "-z", commit, "--")
			return err
		})
		group.Go(func() (err error) {
			ignored, err = r.list("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("git: %w", err)
	}
	checkout, err := files.OpenFolder(dir)
	if err != nil {
		return nil, err
	}

	d := &disk{checkout: checkout, nodes: map[string]*node{".": {name: ".", mode: modeFolder}}}
	slices.Sort(changed)
	for _, line := range tree {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // the mode, the type and the id
		_, differs := slices.BinarySearch(changed, name)
		n := d.add(name, fields[0])
		n.inCheckout = !differs && !exact
		n.contents = sync.OnceValues(func() ([]byte, error) { return r.read(fields[2], name, exact || n.mode == modeLink) })
		n.submodule = sync.OnceValues(func() (_ files.Disk, err error) {
			if n.opened, err = Open(ctx, filepath.Join(dir, name), fields[2], exact); err != nil {
				return nil, fmt.Errorf("the submodule %s: %w\nhint: fetch its commit %s", name, err, fields[2])
			}
			return n.opened, nil
		})
	}
	for _, name := range ignored {
		name = path.Clean(name)
		info, err := checkout.Lstat(filepath.FromSlash(name))
		if parent := d.nodes[path.Dir(name)]; err == nil && d.nodes[name] == nil && parent != nil && parent.mode == modeFolder {
			d.nodes[name], parent.children = &node{inCheckout: true}, append(parent.children, fs.FileInfoToDirEntry(info))
		}
	}
	for _, n := range d.nodes {
		slices.SortFunc(n.children, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	}
	return d, nil
}

// read returns a file as a checkout would have it, with its line ends, unless it is to be raw.
func (r repository) read(id, name string, raw bool) ([]byte, error) {
	stated, err := r.run("cat-file", "-s", id)
	var length size.Bytes
	if _, _ = fmt.Sscan(string(stated), &length); err == nil && length > files.MaxModule { // git prints a number
		return nil, fmt.Errorf("it is larger than the limit of %s", files.MaxModule)
	}
	if raw {
		return r.run("cat-file", "blob", id)
	}
	prefix, err := r.run("rev-parse", "--show-prefix")
	if err != nil {
		return nil, err
	}
	return r.run("cat-file", "--filters", "--path="+strings.TrimSuffix(string(prefix), "\n")+name, id)
}

func (d *disk) add(name, mode string) *node {
	if d.nodes[name] == nil {
		n, parent := &node{name: path.Base(name), mode: mode}, d.add(path.Dir(name), modeFolder)
		d.nodes[name], parent.children = n, append(parent.children, fs.FileInfoToDirEntry(n.info(0)))
	}
	return d.nodes[name]
}

// find returns a path's node, or else the disk that has it and its path there.
func (d *disk) find(name string) (_ *node, other files.Disk, inner string, err error) {
	slashed := filepath.ToSlash(name)
	above := slashed
	for d.nodes[above] == nil {
		above = path.Dir(above)
	}
	switch n := d.nodes[above]; {
	case n.inCheckout:
		return nil, d.checkout, name, nil
	case n.mode == modeSubmodule:
		other, err = n.submodule()
		return nil, other, filepath.FromSlash(files.Relative(above, slashed)), err
	case above != slashed:
		return nil, nil, "", fs.ErrNotExist
	default:
		return n, nil, "", nil
	}
}

func (d *disk) Lstat(name string) (fs.FileInfo, error) {
	n, other, inner, err := d.find(name)
	if err != nil {
		return nil, err
	} else if other != nil {
		return other.Lstat(inner)
	} else if n.mode == modeFolder {
		return n.info(0), nil
	}
	contents, err := n.contents()
	return n.info(len(contents)), err
}

func (d *disk) Readlink(name string) (string, error) {
	n, other, inner, err := d.find(name)
	if err != nil {
		return "", err
	} else if other != nil {
		return other.Readlink(inner)
	}
	target, err := n.contents()
	return filepath.FromSlash(string(target)), err
}

func (d *disk) Open(name string) (io.ReadCloser, error) {
	n, other, inner, err := d.find(name)
	if err != nil {
		return nil, err
	} else if other != nil {
		return other.Open(inner)
	}
	contents, err := n.contents()
	return io.NopCloser(bytes.NewReader(contents)), err
}

func (d *disk) ReadDir(name string) ([]fs.DirEntry, error) {
	n, other, inner, err := d.find(name)
	if err != nil {
		return nil, err
	} else if other != nil {
		return other.ReadDir(inner)
	}
	return n.children, nil
}

func (d *disk) Close() (err error) {
	for _, n := range d.nodes {
		if n.opened != nil {
			err = errors.Join(err, n.opened.Close())
		}
	}
	return errors.Join(err, d.checkout.Close())
}

func (n *node) info(length int) files.Info {
	return files.Info{Base: n.name, Length: length, Type: map[string]fs.FileMode{modeFolder: fs.ModeDir, modeSubmodule: fs.ModeDir, modeLink: fs.ModeSymlink}[n.mode]}
}
