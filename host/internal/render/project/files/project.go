// Package files is the only way from a plugin, or a manifest, to the disk. It
// finds the project root, and serves views of it that stop at the root and at a
// step's grants, wherever symbolic links point.
//
// A path here is absolute and slash-separated, as a plugin sees it: the project
// root is /src.
package files

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Project is an open project root.
type Project struct {
	mounts []mount // the root, then the folders that its links may lead into

	mu   sync.Mutex
	used map[string]Use
}

type mount struct {
	at   string // where plugins see it
	dir  string // where it is, free of links
	root Disk
}

const mountDir = "/mnt"

// Open opens a root. Links in it may lead into the extra folders.
func Open(root string, extra []string) (*Project, error) {
	p := &Project{}
	for i, name := range append([]string{root}, extra...) {
		m := mount{at: abi.SourceDir}
		if i > 0 {
			m.at = fmt.Sprint(mountDir, "/", i)
		}
		var err error
		if m.dir, err = RealPath(name); err == nil {
			m.root, err = OpenFolder(m.dir)
		}
		if err != nil {
			p.Close()
			return nil, fmt.Errorf("cannot open the folder %s: %w", name, bareError(err))
		}
		p.mounts = append(p.mounts, m)
	}
	return p, nil
}

// Close releases the folders.
func (p *Project) Close() {
	for _, m := range p.mounts {
		_ = m.root.Close() // nothing was written
	}
}

// Root returns the root's place on disk, or "" if it is in memory.
func (p *Project) Root() string { return p.mounts[0].dir }

// OnDisk returns the place on disk of a path whose folder is free of links.
func (p *Project) OnDisk(name string) string {
	m, inner, _ := p.mountOf(name)
	return filepath.Join(m.dir, inner)
}

// Locate returns the path of a file that the user named. A name under the root
// is kept as typed, so that a link in the project is not followed out of it.
func (p *Project) Locate(name string) (string, error) {
	typed, err := absolute(name)
	if err != nil {
		return "", err
	}
	if located, ok := p.mounts[0].locate(typed); ok {
		return located, nil
	}
	// The name may reach the root through a link.
	for _, dir := range descent(typed) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			if located, ok := p.mounts[0].locate(filepath.Join(resolved, strings.TrimPrefix(typed, dir))); ok {
				return located, nil
			}
		}
	}
	return "", problem.New("%s is outside the project root %s", name, p.Root()).Hint("widen the root with --root")
}

func (m mount) locate(name string) (string, bool) {
	relative, err := filepath.Rel(m.dir, name)
	return path.Join(m.at, filepath.ToSlash(relative)), err == nil && filepath.IsLocal(relative)
}

// mountOf returns the mount that holds a path, and the path within it.
func (p *Project) mountOf(name string) (mount, string, bool) {
	for _, m := range p.mounts {
		if Within(m.at, name) {
			return m, filepath.FromSlash(path.Join(".", strings.TrimPrefix(name, m.at))), true
		}
	}
	return mount{}, "", false
}

// Within reports whether name is dir or lies under it.
func Within(dir, name string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Join returns the path of something that a manifest in dir names, which must be
// relative and stay inside the root.
func Join(dir, name string) (string, error) {
	slashed := strings.ReplaceAll(name, `\`, "/")
	if path.IsAbs(slashed) || filepath.IsAbs(name) || !filepath.IsLocal(path.Join(FromRoot(dir), slashed)) {
		return "", problem.Denied.New("%s: %s", name, outside).Hint("use a path relative to plugins.toml, and keep the file in the project").
			CommandHint("or widen the root with --root")
	}
	return path.Join(dir, slashed), nil
}

// FromRoot returns a path as people see it: relative to the project root.
func FromRoot(name string) string { return Relative(abi.SourceDir, name) }

// Relative returns the way from the folder dir to name.
func Relative(dir, name string) string {
	relative, err := filepath.Rel(filepath.FromSlash(dir), filepath.FromSlash(name))
	if err != nil {
		return name
	}
	return filepath.ToSlash(relative)
}

// bareError drops the system call and the path, which the caller words better.
func bareError(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
