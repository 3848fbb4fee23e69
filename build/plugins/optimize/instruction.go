package optimize

import "encoding/binary"

type opcode uint16

// Those after a prefix have it as their high byte.
const (
	opUnreachable  opcode = 0x00
	opNop          opcode = 0x01
	opBlock        opcode = 0x02
	opLoop         opcode = 0x03
	opIf           opcode = 0x04
	opEnd          opcode = 0x0b
	opBr           opcode = 0x0c
	opBrIf         opcode = 0x0d
	opBrTable      opcode = 0x0e
	opReturn       opcode = 0x0f
	opCall         opcode = 0x10
	opCallIndirect opcode = 0x11
	opDrop         opcode = 0x1a
	opSelect       opcode = 0x1b
	opLocalGet     opcode = 0x20
	opLocalSet     opcode = 0x21
	opLocalTee     opcode = 0x22
	opGlobalGet    opcode = 0x23
	opGlobalSet    opcode = 0x24
	opI32Load      opcode = 0x28 // the first load
	opI32Load8U    opcode = 0x2d
	opI32Store     opcode = 0x36 // the first store
	opI64Store     opcode = 0x37
	opI64Store32   opcode = 0x3e // the last store
	opMemorySize   opcode = 0x3f
	opMemoryGrow   opcode = 0x40
	opI32Const     opcode = 0x41
	opI64Const     opcode = 0x42
	opF32Const     opcode = 0x43
	opF64Const     opcode = 0x44
	opI32Eqz       opcode = 0x45
	opI32Eq        opcode = 0x46
	opI32LeU       opcode = 0x4d
	opI64Eqz       opcode = 0x50
	opI32Add       opcode = 0x6a
	opI32Sub       opcode = 0x6b
	opI64Add       opcode = 0x7c
	opI64ShrU      opcode = 0x88
	opWrap         opcode = 0xa7
	opExtendU      opcode = 0xad
	opMemoryCopy   opcode = 0xfc0a
	opMemoryFill   opcode = 0xfc0b
	opV128Load     opcode = 0xfd00
	opV128Store    opcode = 0xfd0b
)

// The value types.
const (
	i32  = 0x7f
	i64  = 0x7e
	v128 = 0x7b
)

type instruction struct {
	op opcode
	n  int64 // an index, a depth, an offset, or a constant's bits
}

func (op opcode) isLoad() bool  { return op >= opI32Load && op < opI32Store || op == opV128Load }
func (op opcode) isStore() bool { return op >= opI32Store && op <= opI64Store32 || op == opV128Store }

// width is how many bytes a load or a store reaches.
func (op opcode) width() int64 {
	if op > opI64Store32 {
		return 16
	}
	return int64("48481122112244484812124"[op-opI32Load] - '0')
}

// effect returns how many values an instruction takes and gives. It does not cover calls and branches.
func (op opcode) effect() (takes, gives int) {
	within := func(first, last opcode) bool { return op >= first && op <= last }
	switch {
	case op == opNop:
		return 0, 0
	case op == opLocalGet, op == opGlobalGet, op == opMemorySize, within(opI32Const, opF64Const):
		return 0, 1
	case op == opDrop, op == opLocalSet, op == opGlobalSet:
		return 1, 0
	case op.isStore():
		return 2, 0
	case op == opSelect:
		return 3, 1
	case op == opMemoryCopy, op == opMemoryFill:
		return 3, 0
	case op.isLoad(), op == opMemoryGrow, op == opI32Eqz, op == opI64Eqz,
		within(0x67, 0x69), within(0x79, 0x7b), within(0x8b, 0x91), within(0x99, 0x9f), within(opWrap, 0xc4), within(0xfc00, 0xfc07):
		return 1, 1
	}
	require(within(opI32Eq, 0xa6))
	return 2, 1
}

// decoded is a function's body.
type decoded struct {
	locals   []byte // the type of each, the parameter's too
	code     []instruction
	table    []int64 // of its only br_table
	unusual  bool    // it has several, or a block with a result
	indirect []int   // how many bytes are left at each call_indirect
}

// decode is given only what Go's linker has written.
func decode(body []byte) (d decoded) {
	take := func(n int) []byte { taken := body[:n]; body = body[n:]; return taken }
	number := func() int64 { n, size := binary.Uvarint(body); take(size); return int64(n) }
	d.locals = []byte{i32}
	for range number() {
		for count, kind := number(), take(1)[0]; count > 0; count-- {
			d.locals = append(d.locals, kind)
		}
	}
	for len(body) > 0 {
		in := instruction{op: opcode(take(1)[0])}
		switch in.op {
		case opCallIndirect:
			d.indirect = append(d.indirect, len(body)+1)
		case 0xfc:
			in.op = in.op<<8 | opcode(number())
		}
		switch op := in.op; {
		case op == opBlock, op == opLoop, op == opIf:
			d.unusual = take(1)[0] != noResult || d.unusual
		case op == opBrTable:
			d.unusual = d.unusual || d.table != nil
			for range number() + 1 {
				d.table = append(d.table, number())
			}
		case op == opBr, op == opBrIf, op == opCall, op >= opLocalGet && op <= opGlobalSet, op == opMemorySize, op == opMemoryGrow, op == opMemoryFill:
			in.n = number()
		case op == opCallIndirect, op == opMemoryCopy:
			in.n, _ = number(), number()
		case op.isLoad(), op.isStore():
			_, in.n = number(), number() // the alignment is only a hint
		case op == opI32Const, op == opI64Const:
			unsigned, size := binary.Uvarint(body)
			if size < 0 { // ten bytes, of which the last has only the sign
				size = binary.MaxVarintLen64
				unsigned, _ = binary.Uvarint(append(body[:size-1:size-1], 1))
			}
			unused := max(0, 64-7*len(take(size)))
			in.n = int64(unsigned) << unused >> unused
		case op == opF32Const:
			in.n = int64(binary.LittleEndian.Uint32(take(4)))
		case op == opF64Const:
			in.n = int64(binary.LittleEndian.Uint64(take(8)))
		}
		d.code = append(d.code, in)
	}
	return d
}

const noResult = 0x40

func (in instruction) appendTo(dst []byte) []byte {
	if in.op > 0xff {
		dst = append(dst, byte(in.op>>8))
	}
	dst = append(dst, byte(in.op))
	switch op := in.op; {
	case op == opBlock, op == opLoop, op == opIf:
		return append(dst, noResult)
	case op == opBr, op == opBrIf, op == opCall, op >= opLocalGet && op <= opGlobalSet, op == opMemorySize, op == opMemoryGrow, op == opMemoryFill:
		return binary.AppendUvarint(dst, uint64(in.n))
	case op == opCallIndirect, op == opMemoryCopy:
		return append(binary.AppendUvarint(dst, uint64(in.n)), 0)
	case op.isLoad(), op.isStore():
		return binary.AppendUvarint(append(dst, 0), uint64(in.n))
	case op == opI32Const, op == opI64Const:
		for ; in.n < -64 || in.n > 63; in.n >>= 7 {
			dst = append(dst, byte(in.n)|0x80)
		}
		return append(dst, byte(in.n)&0x7f)
	case op == opF32Const:
		return binary.LittleEndian.AppendUint32(dst, uint32(in.n))
	case op == opF64Const:
		return binary.LittleEndian.AppendUint64(dst, uint64(in.n))
	}
	return dst
}
