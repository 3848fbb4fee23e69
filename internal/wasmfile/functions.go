package wasmfile

import (
	"encoding/binary"
	"slices"
)

const (
	typeSection     = 1
	functionSection = 3
	elementSection  = 9
)

// Function is one that a module imports or defines.
type Function struct {
	Name            string // if the module says
	Params, Results string // a byte for the type of each
	Body            []byte // its locals and its code; nil for an import
}

// each reads the entries of a section that is a counted list.
func (f *File) each(id byte, read func(*reader)) (failed bool) {
	for _, s := range f.sections {
		if r := (&reader{rest: s.body}); s.id == id {
			for count := r.number(); count > 0 && !r.failed; count-- {
				read(r)
			}
			failed = failed || r.failed
		}
	}
	return failed
}

// Functions lists them by index.
func (f *File) Functions() (functions []Function, _ error) {
	imports, err := f.Imports()
	if err != nil {
		return nil, err
	}
	var types []Function
	var signatures []uint64
	var bodies [][]byte
	for _, i := range imports {
		if i.isFunction {
			signatures, bodies = append(signatures, i.signature), append(bodies, nil)
		}
	}
	if f.each(typeSection, func(r *reader) {
		r.byte()
		types = append(types, Function{Params: string(r.sized()), Results: string(r.sized())})
	}) ||
		f.each(functionSection, func(r *reader) { signatures = append(signatures, r.number()) }) ||
		f.each(codeSection, func(r *reader) { bodies = append(bodies, r.sized()) }) ||
		len(bodies) != len(signatures) || slices.ContainsFunc(signatures, func(n uint64) bool { return n >= uint64(len(types)) }) {
		return nil, errDamaged
	}
	names := f.functionNames()
	for i, signature := range signatures {
		functions = append(functions, Function{names[uint64(i)], types[signature].Params, types[signature].Results, bodies[i]})
	}
	return functions, nil
}

// NameSection is the custom section that names functions.
const NameSection = "name"

func (f *File) functionNames() map[uint64]string {
	const ofFunctions = 1
	names := map[uint64]string{}
	for parts := (reader{rest: f.Custom(NameSection)}); len(parts.rest) > 0; {
		if id, r := parts.byte(), (reader{rest: parts.sized()}); id == ofFunctions {
			for count := r.number(); count > 0 && !r.failed; count-- {
				index := r.number()
				names[index] = string(r.sized())
			}
		}
	}
	return names
}

// SetBodies replaces the code with that of a list from [File.Functions].
func (f *File) SetBodies(functions []Function) error {
	return f.rewrite(codeSection, func(_ *reader, _ uint64, dst []byte) ([]byte, error) {
		for _, function := range functions {
			if function.Body != nil {
				dst = appendSized(dst, function.Body)
			}
		}
		return dst, nil
	})
}

// InitialMemory returns the size that the module's own memory starts with.
func (f *File) InitialMemory() (bytes uint64) {
	const memorySection, pageSize = 5, 64 << 10
	f.each(memorySection, func(r *reader) { r.byte(); bytes = r.number() * pageSize })
	return bytes
}

// AddFunction adds one, with the next index.
func (f *File) AddFunction(function Function) {
	const functionType = 0x60
	signature := appendSized(appendSized([]byte{functionType}, []byte(function.Params)), []byte(function.Results))
	f.appendEntry(functionSection, binary.AppendUvarint(nil, f.appendEntry(typeSection, signature)))
	f.appendEntry(codeSection, appendSized(nil, function.Body))
}

func (f *File) appendEntry(id byte, entry []byte) (index uint64) {
	for i, s := range f.sections {
		if r := (reader{rest: s.body}); s.id == id {
			index = r.number()
			f.sections[i].body = slices.Concat(binary.AppendUvarint(nil, index+1), r.rest, entry)
		}
	}
	return index
}

// TakeTable removes the table of a module of Go's, and returns its functions and the index of the first.
func (f *File) TakeTable() (first uint64, functions []uint64, _ error) {
	failed := f.each(elementSection, func(r *reader) {
		plain := functions == nil && r.byte() == activeInFirst && r.byte() == i32Const
		if first = r.number(); !plain || r.byte() != end {
			r.failed = true
		}
		for count := r.number(); count > 0 && !r.failed; count-- {
			functions = append(functions, r.number())
		}
	})
	if failed {
		return 0, nil, errDamaged
	}
	f.sections = slices.DeleteFunc(f.sections, func(s section) bool { return s.id == tableSection || s.id == elementSection })
	return first, functions, nil
}
