package optimize

import (
	"encoding/binary"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// Go has every function in its table. wazero takes longer to load that than all of the code, fills it again for each
// instance, and makes three checks at each indirect call. So one function stands in for the table.

const oneI32 = string(rune(i32))

// caller returns the index of that function.
func (m *module) caller() int64 { return int64(len(m.functions)) }

// replaceTable adds it. Its parameters are those of a call_indirect.
func (m *module) replaceTable(file *wasmfile.File) error {
	first, entries, err := file.TakeTable()
	if err != nil {
		return err
	}
	e := encoder{out: []byte{0}} // no locals
	for range len(entries) + 1 {
		e.emit(opBlock, 0)
	}
	e.emitAll(instruction{opLocalGet, 1}, instruction{opI32Const, int64(first)}, instruction{opI32Sub, 0}, instruction{opBrTable, 0})
	e.out = binary.AppendUvarint(e.out, uint64(len(entries)))
	for depth := range len(entries) + 1 {
		e.out = binary.AppendUvarint(e.out, uint64(depth))
	}
	for _, index := range entries {
		if e.emit(opEnd, 0); followsGoConvention(m.functions[index]) {
			e.emitAll(instruction{opLocalGet, resumeLocal}, instruction{opCall, int64(index)}, instruction{opReturn, 0})
		} else {
			e.emit(opUnreachable, 0)
		}
	}
	e.emitAll(instruction{opEnd, 0}, instruction{opUnreachable, 0}, instruction{opEnd, 0})
	file.AddFunction(wasmfile.Function{Params: oneI32 + oneI32, Results: oneI32, Body: e.out})
	return nil
}

// followsGoConvention holds for a function that takes where to resume, and returns whether to unwind.
func followsGoConvention(f wasmfile.Function) bool {
	return f.Params == oneI32 && f.Results == oneI32
}

// withoutTable changes only the indirect calls of a function that is not rewritten.
func (m *module) withoutTable(body []byte, d decoded) []byte {
	const size = 3 // the opcode, the type 0 and the table 0
	for _, left := range d.indirect {
		at := len(body) - left
		body = slices.Concat(body[:at], instruction{opCall, m.caller()}.appendTo(nil), body[at+size:])
	}
	return body
}
