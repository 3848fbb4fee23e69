package files

import (
	"errors"
	"io/fs"
	"path"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/size"
)

// The largest file, and the largest module, that is read.
const (
	MaxFile   = 64 * size.MiB
	MaxModule = 256 * size.MiB
)

// Resolve returns the path without its links, and what it holds.
func (v *View) Resolve(name string) (string, wire.Kind, error) {
	resolved, err := v.resolve(name, true)
	if err != nil {
		return "", 0, err
	}
	return resolved, v.lstat(resolved).kind, nil
}

// ReadFile returns the contents of a regular file, as the view's Filter leaves them.
func (v *View) ReadFile(name string, limit size.Bytes) ([]byte, error) {
	data, err := v.readFile(name, limit)
	if err != nil || v.Filter == nil {
		return data, err
	}
	if data, err = v.Filter(name, data); err != nil {
		return nil, v.diskError(name, err)
	}
	return data, nil
}

func (v *View) readFile(name string, limit size.Bytes) ([]byte, error) {
	resolved, err := v.resolve(name, true)
	if err != nil {
		return nil, err
	}
	e := v.lstat(resolved)
	if e.kind != wire.KindFile || e.special {
		return nil, v.diskError(name, errors.New("not a regular file"))
	}
	if root, inner := remoteRoot(resolved); root != "" {
		if e.size > int64(limit) {
			return nil, v.diskError(name, size.TooLarge(limit))
		}
		return v.fetched[root][inner].Data, nil
	}
	m, inner, _ := v.project.mountOf(resolved)
	file, err := m.root.Open(inner)
	if err != nil {
		return nil, v.diskError(name, err)
	}
	defer file.Close()
	v.read = append(v.read, resolved)
	data, err := size.ReadAll(file, e.size, limit)
	if err != nil {
		return nil, v.diskError(name, err)
	}
	return data, nil
}

func (v *View) diskError(name string, err error) error {
	return &Error{Name: Relative(v.dir, name), Failure: diskFailure(err), cause: bareError(err)}
}

// Entry is one name in a folder.
type Entry struct {
	Name string
	Kind wire.Kind
}

// List returns what the view shows of a folder, sorted by name.
func (v *View) List(name string) ([]Entry, error) {
	resolved, err := v.resolve(name, true)
	if err != nil {
		return nil, err
	}
	if v.lstat(resolved).kind != wire.KindFolder {
		return nil, &Error{Name: Relative(v.dir, name), Failure: wire.NotAFolder, cause: errors.New("not a folder")}
	}
	if root, _ := remoteRoot(resolved); root != "" {
		return v.fetchedEntries(resolved), nil
	}
	m, inner, ok := v.project.mountOf(resolved)
	if !ok {
		if resolved != "/" {
			return nil, nil
		}
		return []Entry{{path.Base(abi.SourceDir), wire.KindFolder}}, nil
	}
	found, err := m.root.ReadDir(inner)
	if err != nil {
		return nil, v.diskError(name, err)
	}
	v.read = append(v.read, resolved)
	var entries []Entry
	for _, f := range found {
		e := Entry{Name: f.Name(), Kind: wire.KindFile}
		if f.IsDir() {
			e.Kind = wire.KindFolder
		} else if f.Type()&fs.ModeSymlink != 0 {
			e.Kind = wire.KindLink
		}
		if v.visible(path.Join(resolved, e.Name)) {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// Answer answers a plugin's question about a file. The error is the reason for
// the answer's failure, in words that the plugin does not get.
func (v *View) Answer(query wire.Query) (wire.Answer, *Error) {
	answer, err := v.answer(query)
	if failed, ok := errors.AsType[*Error](err); ok {
		return wire.Answer{Failure: failed.Failure}, failed
	}
	return answer, nil
}

func (v *View) answer(query wire.Query) (answer wire.Answer, err error) {
	switch query.Op {
	case wire.OpRead:
		answer.Data, err = v.ReadFile(query.Arg, MaxFile)
		return answer, err
	case wire.OpList:
		entries, err := v.List(query.Arg)
		for _, e := range entries {
			answer.Data = append(append(append(answer.Data, byte(e.Kind)), e.Name...), 0)
		}
		return answer, err
	}

	resolved, err := v.resolve(query.Arg, query.Op == wire.OpStat)
	if err != nil {
		return answer, err
	}
	switch e := v.lstat(resolved); {
	case query.Op != wire.OpReadlink:
		return wire.Answer{Kind: e.kind, Size: e.size}, nil
	case e.kind != wire.KindLink:
		return wire.Answer{Failure: wire.NotALink}, nil
	case e.leaves != "":
		return answer, &Error{Name: Relative(v.dir, query.Arg), Failure: wire.Outside, cause: v.leaving(resolved, e)}
	default:
		return wire.Answer{Data: []byte(e.target)}, nil
	}
}

// ReadNamed reads a file that a manifest in dir names.
func (p *Project) ReadNamed(dir, name string, limit size.Bytes) ([]byte, error) {
	full, err := Join(dir, name)
	if err != nil {
		return nil, err
	}
	view, err := p.View(dir, Grant{Project: true})
	if err != nil {
		return nil, err
	}
	defer view.Keep()
	return view.ReadFile(full, limit)
}
