package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// Grant is the part of a project that a step may read. It never covers anything named .git,
// where CI systems keep their tokens.
type Grant struct {
	// Project grants the whole root.
	Project bool

	// Paths grants these files and folders.
	Paths []string

	// Bound, unless it is nil, cuts the grant down to these paths.
	Bound []string
}

// View is a project as one step sees it. It is not safe for concurrent use, and
// remembers what it has seen, so it must not outlive the step.
type View struct {
	// Filter, if set, changes or refuses what a file holds.
	Filter func(name string, contents []byte) ([]byte, error)

	project *Project
	dir     string // the step's working folder
	whole   bool
	granted []string // free of links
	passage []string // links that lead to what is granted
	bound   []string
	seen    map[string]entry
	read    []string             // the files that were opened, and the folders that were listed
	fetched map[string]tree.Tree // by its folder
}

// entry is what one path holds, with links not followed.
type entry struct {
	kind    wire.Kind
	size    int64
	special bool   // a device, a pipe or a socket
	target  string // of a link, as a plugin may see it
	leaves  string // of a link that leaves the project, as it was written
	err     error
}

// View returns the view of a step that works in dir.
func (p *Project) View(dir string, grant Grant) (*View, error) {
	v := &View{project: p, dir: dir, whole: grant.Project, bound: grant.Bound, seen: map[string]entry{}, fetched: map[string]tree.Tree{}}
	scout := &View{project: p, dir: dir, whole: true, seen: v.seen}
	// Whatever is granted, a plugin can tell that its working folder exists.
	if _, err := scout.resolve(dir, true); err != nil {
		return nil, err
	}
	for _, name := range grant.Paths {
		resolved, err := scout.resolve(name, true)
		if err != nil {
			return nil, err
		}
		v.granted = append(v.granted, resolved)
	}
	for name := range v.seen {
		v.passage = append(v.passage, name)
	}
	return v, nil
}

// readable reports whether a path that is free of links is granted.
func (v *View) readable(name string) bool {
	holds := func(dir string) bool { return Within(dir, name) }
	switch {
	case holds(abi.RemoteDir):
		return true
	case inGit(name), v.beyondBound(name):
		return false
	}
	return v.whole || slices.ContainsFunc(v.granted, holds)
}

// inGit allows for the file systems that ignore case, or a dot or a space at the end of a name.
func inGit(name string) bool {
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' || r == '\\' }) {
		if part = strings.TrimRight(part, ". "); strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
			return true
		}
	}
	return false
}

func (v *View) beyondBound(name string) bool {
	return v.bound != nil && !slices.ContainsFunc(v.bound, func(dir string) bool { return Within(dir, name) })
}

// visible reports whether a path is granted, or lies on the way to a grant.
func (v *View) visible(name string) bool {
	if v.readable(name) {
		return true
	} else if v.beyondBound(name) && !Within(name, v.dir) {
		return slices.ContainsFunc(v.bound, func(dir string) bool { return Within(name, dir) })
	}
	return slices.Contains(v.passage, name)
}

const maxLinks = 40

// resolve follows the links in a path one at a time, so that it never touches
// anything outside the project or the grant. It leaves a final link alone unless
// follow is set.
func (v *View) resolve(name string, follow bool) (string, error) {
	refuse := func(failure wire.Failure, cause error) (string, error) {
		return "", &Error{Name: Relative(v.dir, name), Failure: failure, cause: cause}
	}
	at, rest, links := "/", strings.Split(name, "/"), 0
	confined := "/" // narrows to a fetched tree once a link in that tree is followed
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		if !Within(confined, next) {
			return refuse(wire.Outside, errors.New("a link leads out of what was fetched"))
		}
		if next == "/" || next == mountDir && len(v.project.mounts) > 1 {
			at = next
			continue
		}
		if _, _, ok := v.project.mountOf(next); !ok && !Within(abi.RemoteDir, next) {
			return refuse(wire.Outside, errOutside)
		}
		if !v.visible(next) {
			return refuse(wire.Denied, v.notGranted(next))
		}
		switch e := v.lstat(next); {
		case errors.Is(e.err, fs.ErrNotExist):
			return refuse(wire.NotFound, fs.ErrNotExist)
		case e.err != nil:
			return refuse(diskFailure(e.err), bareError(e.err))
		case e.kind == wire.KindFile && len(rest) > 0:
			return refuse(wire.NotAFolder, fmt.Errorf("%s is not a folder", Relative(v.dir, next)))
		case e.kind != wire.KindLink || len(rest) == 0 && !follow:
			at = next
		case e.leaves != "":
			return refuse(wire.Outside, v.leaving(next, e))
		case links == maxLinks:
			return refuse(wire.LinkLoop, errors.New("its symbolic links form a loop"))
		default:
			links++
			if root, _ := remoteRoot(next); root != "" {
				confined = root
			}
			rest = append(strings.Split(e.target, "/"), rest...)
			if path.IsAbs(e.target) {
				at = "/"
			}
		}
	}
	return at, nil
}

// lstat looks at a path whose folder is free of links.
func (v *View) lstat(name string) entry {
	if root, _ := remoteRoot(name); root != "" {
		return v.fetchedEntry(name)
	}
	if e, ok := v.seen[name]; ok {
		return e
	}
	e := entry{kind: wire.KindFolder}
	if m, inner, ok := v.project.mountOf(name); ok {
		switch info, err := m.root.Lstat(inner); {
		case err != nil:
			e.err = err
		case info.Mode()&fs.ModeSymlink != 0:
			e = v.project.readLink(m, inner)
		case !info.IsDir():
			e = entry{kind: wire.KindFile, size: info.Size(), special: !info.Mode().IsRegular()}
		}
	}
	v.seen[name] = e
	return e
}

// readLink translates a link's target, so that no path of this machine reaches
// a plugin.
func (p *Project) readLink(m mount, inner string) entry {
	target, err := m.root.Readlink(inner)
	if err != nil {
		return entry{err: err}
	}
	place := target
	if !filepath.IsAbs(target) {
		place = filepath.Join(filepath.Dir(inner), target)
		if filepath.IsLocal(place) {
			return entry{kind: wire.KindLink, target: filepath.ToSlash(target)}
		}
		place = filepath.Join(m.dir, place)
	}
	if m.dir == "" { // it is in memory
		return entry{kind: wire.KindLink, leaves: target}
	}
	places := []string{place}
	if resolved, err := filepath.EvalSymlinks(place); err == nil {
		places = append(places, resolved)
	}
	for _, place := range places {
		for _, m := range p.mounts {
			if located, ok := m.locate(place); ok {
				return entry{kind: wire.KindLink, target: located}
			}
		}
	}
	return entry{kind: wire.KindLink, leaves: target}
}
