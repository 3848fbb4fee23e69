// Package wasmfile reads and rewrites the sections of a Wasm module. It checks
// no more than it needs: validation is the runtime's job.
package wasmfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/problem"
)

const header = "\x00asm\x01\x00\x00\x00"

const (
	customSection = 0
	tableSection  = 4
	codeSection   = 10
)

var errDamaged = problem.New("the module is cut off or damaged").Hint("build or download it again")

type section struct {
	id   byte
	body []byte
}

// File is a module, split into its sections.
type File struct {
	sections []section
}

// Parse splits a module. The file shares the module's bytes and never changes them.
func Parse(module []byte) (*File, error) {
	rest, ok := bytes.CutPrefix(module, []byte(header))
	switch {
	case bytes.HasPrefix(module, []byte("\x00asm")) && len(module) >= len(header) && module[6] == 1:
		return nil, problem.New("this is a WebAssembly component, and a plugin is a core module").Hint("build it for WASI preview 1 (wasip1)")
	case !ok:
		return nil, problem.New("not a WebAssembly module").Hint("build the plugin for WASI preview 1; with Go, set GOOS=wasip1 GOARCH=wasm")
	}
	file := &File{}
	for r := (reader{rest: rest}); len(r.rest) > 0; {
		s := section{id: r.byte(), body: r.sized()}
		if r.failed {
			return nil, errDamaged
		}
		file.sections = append(file.sections, s)
	}
	return file, nil
}

// Bytes joins the sections into a module.
func (f *File) Bytes() []byte {
	module := []byte(header)
	for _, s := range f.sections {
		module = appendSized(append(module, s.id), s.body)
	}
	return module
}

// custom returns the contents of a section, if it is a custom one with this name.
func (s section) custom(name string) ([]byte, bool) {
	r := reader{rest: s.body}
	if s.id != customSection || string(r.sized()) != name {
		return nil, false
	}
	return r.rest, true
}

// Custom returns the contents of the named custom section, or nil.
func (f *File) Custom(name string) []byte {
	for _, s := range f.sections {
		if contents, ok := s.custom(name); ok {
			return contents
		}
	}
	return nil
}

// SetCustom adds a custom section, in place of any with its name.
func (f *File) SetCustom(name string, contents []byte) {
	f.RemoveCustom(name)
	f.sections = append(f.sections, section{customSection, append(appendSized(nil, []byte(name)), contents...)})
}

// RemoveCustom removes any custom section with a name.
func (f *File) RemoveCustom(name string) {
	f.sections = slices.DeleteFunc(f.sections, func(s section) bool { _, ok := s.custom(name); return ok })
}

// CapTables lowers the size to which each table may grow, so that all together
// hold at most limit entries. Tables live outside a module's linear memory, and
// so outside the limit on it.
func (f *File) CapTables(limit uint64) error {
	return f.rewrite(tableSection, func(r *reader, count uint64, dst []byte) ([]byte, error) {
		const noMaximum, withMaximum = 0, 1
		for range count {
			kind, flags, least, most := r.byte(), r.byte(), r.number(), limit/count
			if flags == withMaximum {
				most = min(most, r.number())
			}
			if r.failed || flags != noMaximum && flags != withMaximum {
				return nil, errDamaged
			}
			if least > most {
				return nil, fmt.Errorf("the module's tables are larger than the limit of %d entries", limit)
			}
			dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, kind, withMaximum), least), most)
		}
		return dst, nil
	})
}

// Hollow replaces the body of every function with one that traps.
func (f *File) Hollow() error {
	return f.rewrite(codeSection, func(r *reader, count uint64, dst []byte) ([]byte, error) {
		const noLocals, unreachable, end = 0x00, 0x00, 0x0b
		if count > uint64(len(r.rest)) {
			return nil, errDamaged
		}
		return append(dst, bytes.Repeat(appendSized(nil, []byte{noLocals, unreachable, end}), int(count))...), nil
	})
}

// rewrite replaces the entries of a section that is a counted list.
func (f *File) rewrite(id byte, entries func(r *reader, count uint64, dst []byte) ([]byte, error)) error {
	for i, s := range f.sections {
		if s.id != id {
			continue
		}
		r := &reader{rest: s.body}
		count := r.number()
		body, err := entries(r, count, binary.AppendUvarint(nil, count))
		if err != nil {
			return err
		}
		f.sections[i].body = body
	}
	return nil
}

func appendSized(dst, contents []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(contents))), contents...)
}

// reader yields zeros once it has run past its input, and remembers that it did.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.failed = nil, true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.rest, r.failed = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) sized() []byte { return r.take(r.number()) }
