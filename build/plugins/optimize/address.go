package optimize

import "maps"

// wazero leaves out the bounds check of an access if it has already checked the same base value with an
// offset as large. So each access is given a base that many share, and a probe checks the largest offset first.

// base is one of those. It lives in a local of its own.
type base struct {
	local    int64
	end      int64 // of the furthest access
	accesses int
	block    *block // in which a register was turned into it
}

func (b *base) reach(end int64) { b.end, b.accesses = max(b.end, end), b.accesses+1 }

type kind byte

const (
	written  kind = iota // the slot is its instruction
	inFrame              // an address, n past frameBase
	constant             //
	register             // the local n, as an address
)

// slot is an instruction of the result. One that only gives a value is kept open until its use is known.
type slot struct {
	instruction
	kind  kind
	short bool  // it is an i32
	base  *base // if it is set, the value is that
	first bool  // it makes that base
}

// state is what is known of the registers, which are Go's locals.
type state struct {
	values map[int64]slot
	bases  map[int64]*base
}

func (s state) clone() state { return state{maps.Clone(s.values), maps.Clone(s.bases)} }

type addresses struct {
	frameBase base // where a call's return address goes
	zero      base // for global variables
	shadows   map[int64]int64
	scratch   map[[2]int64]int64
}

func (f *function) newLocal(kind byte) int64 {
	f.locals = append(f.locals, kind)
	return int64(len(f.locals) - 1)
}

// temporary returns the nth of a type's locals that have no lasting use.
func (f *function) temporary(kind byte, n int64) int64 {
	key := [2]int64{int64(kind), n}
	if f.scratch[key] == 0 {
		f.scratch[key] = f.newLocal(kind)
	}
	return f.scratch[key]
}

// translate fills the blocks' slots.
func (f *function) translate(n *node) {
	if n.parent == nil {
		f.addresses = addresses{base{local: stackLocal}, base{local: f.newLocal(i32)}, map[int64]int64{}, map[[2]int64]int64{}}
	}
	for _, part := range n.body {
		if part.body != nil {
			f.translate(part)
			continue
		}
		t := translator{function: f, block: part.block, state: part.block.known, stack: addressSize}
		if t.values == nil {
			t.state = state{map[int64]slot{}, map[int64]*base{}}
		}
		if part.block == f.blocks[0] {
			t.stack += f.frame
		}
		t.published = unpublished
		for _, in := range part.block.code {
			t.add(in)
		}
	}
}

// translator runs through one block.
type translator struct {
	*function
	*block
	state
	operands  []int      // the slot of each
	stack     int64      // the stack pointer, less frameBase
	published int64      // what its global holds, likewise
	ifs       [][2]int64 // both, at the start of each that is open
	left      bool       // the rest of this if is not reached
}

func (t *translator) emit(op opcode, n int64) {
	t.slots = append(t.slots, slot{instruction: instruction{op, n}})
}

func (t *translator) push(s slot) {
	t.operands, t.slots = append(t.operands, len(t.slots)), append(t.slots, s)
}

// operand returns the nth from the top.
func (t *translator) operand(n int) *slot {
	require(n < len(t.operands))
	return &t.slots[t.operands[len(t.operands)-1-n]]
}

func (t *translator) pass(in instruction, takes, gives int) {
	require(takes <= len(t.operands))
	if t.operands = t.operands[:len(t.operands)-takes]; gives == 0 {
		t.emit(in.op, in.n)
	} else {
		t.push(slot{instruction: in})
	}
}

// discard removes the top operand, which is a constant.
func (t *translator) discard() {
	*t.operand(0) = slot{instruction: instruction{opNop, 0}}
	t.operands = t.operands[:len(t.operands)-1]
}

// publish writes the stack pointer to its global, which only other functions read.
func (t *translator) publish() {
	if t.published != t.stack {
		t.slots = append(t.slots, slot{instruction: instruction{n: t.stack}, kind: inFrame, short: true})
		t.emit(opGlobalSet, stackGlobal)
	}
	t.published = t.stack
}

// unpublished is no stack pointer.
const unpublished = -1

func (t *translator) add(in instruction) {
	switch in.op {
	case opMoveStack:
		t.stack += in.n
	case opReturnFrom:
		t.stack += addressSize
		t.published = t.stack
	case opCall, opCallIndirect:
		t.publish()
		if in.op == opCall {
			t.pass(in, len(t.functions[in.n].Params), len(t.functions[in.n].Results))
		} else {
			t.pass(instruction{opCall, t.caller()}, 2, 1)
		}
		t.published = unpublished // after a tail call, it is the callee's to set
		t.left = true
		return
	case opReturn:
		if !t.left {
			t.publish()
		}
		fallthrough
	case opUnwind, opUnreachable:
		t.emit(in.op, 0)
		t.operands, t.left = nil, true
		return
	case opJump, opJumpIf, opPanicIf:
		require(t.stack == addressSize)
		if in.op != opPanicIf && t.blocks[in.n].edges == 1 {
			t.blocks[in.n].known = t.clone()
		}
		if in.op == opJump {
			t.emit(in.op, in.n)
			t.left = true
			return
		}
		t.pass(in, 1, 0)
	case opUnwindIf:
		t.pass(in, 1, 0)
	case opIf:
		t.pass(in, 1, 0)
		t.ifs = append(t.ifs, [2]int64{t.stack, int64(len(t.operands))})
	case opEnd:
		before := t.ifs[len(t.ifs)-1]
		require((t.left || t.stack == before[0]) && before[1] == 0)
		t.emit(opEnd, 0)
		t.ifs, t.stack, t.published = t.ifs[:len(t.ifs)-1], before[0], unpublished
		clear(t.values)
		clear(t.bases)
	default:
		t.compute(in)
	}
	t.left = false
}

// Addresses below this are no variable's, and a pointer that is nil can be probed as far.
const firstAddress = 4096

func (t *translator) compute(in instruction) {
	isConstant := func(n int) bool { return t.operand(n).kind == constant }
	switch op := in.op; {
	case in == instruction{opLocalGet, stackLocal}:
		t.push(slot{instruction: instruction{n: t.stack}, kind: inFrame, short: true})
	case op == opLocalGet && t.values[in.n].kind != written:
		t.push(t.values[in.n])
	case op == opLocalGet && t.locals[in.n] == i64:
		t.push(slot{instruction: in, kind: register})
	case op == opI32Const, op == opI64Const:
		t.push(slot{instruction: in, kind: constant, short: op == opI32Const})
	case op == opLocalSet:
		delete(t.values, in.n)
		if delete(t.bases, in.n); t.operand(0).kind == inFrame || isConstant(0) {
			t.values[in.n] = *t.operand(0)
		}
		t.pass(in, 1, 0)
	case op == opExtendU && (t.operand(0).kind == inFrame || isConstant(0)) && t.operand(0).n >= 0:
		t.operand(0).short = false
	case op == opWrap && (t.operand(0).kind == inFrame || isConstant(0)):
		t.operand(0).short, t.operand(0).n = true, int64(int32(t.operand(0).n))
	case op == opWrap && t.operand(0).kind == register && t.operands[len(t.operands)-1] == len(t.slots)-1:
		t.shadow(t.operand(0))
	case op == opI64Add && isConstant(0) && (isConstant(1) || t.operand(1).kind == inFrame && t.operand(0).n >= 0 && t.operand(0).n < 1<<24):
		t.operand(1).n += t.operand(0).n
		t.discard()
	case op.isLoad():
		t.pass(t.access(in, t.operand(0)), 1, 1)
	case op.isStore():
		t.pass(t.access(in, t.operand(1)), 2, 0)
	case op == opMemoryCopy && isConstant(0) && t.operand(0).n >= 16 && t.operand(0).n <= 128,
		op == opMemoryFill && isConstant(0) && t.operand(0).n >= 16 && t.operand(0).n <= 512 && isConstant(1) && t.operand(1).n == 0:
		t.unroll(op)
	default:
		takes, gives := op.effect()
		t.pass(in, takes, gives)
	}
}

// shadow has a register's uses as an address share a base.
func (t *translator) shadow(s *slot) {
	if s.first = t.bases[s.n] == nil; s.first {
		if t.shadows[s.n] == 0 {
			t.shadows[s.n] = t.newLocal(i32)
		}
		t.bases[s.n] = &base{local: t.shadows[s.n], block: t.block}
	}
	s.base, s.short = t.bases[s.n], true
}

// access moves what is known of an address into the offset of its load or store.
func (t *translator) access(in instruction, address *slot) instruction {
	switch {
	case address.kind == inFrame && address.n >= 0:
		address.base, in.n = &t.frameBase, in.n+address.n
	case address.kind == constant && address.n >= firstAddress && address.n+in.n < t.dataEnd:
		address.base, in.n = &t.zero, in.n+address.n
	case address.kind != register || address.base == nil || address.base.block != t.block || in.n >= firstAddress || len(t.ifs) > 0:
		return in // a probe may not reach further than what is sure to follow it
	}
	address.base.reach(in.n + in.op.width())
	return in
}

// unroll copies or clears a few bytes in place, where wazero would call a function.
func (t *translator) unroll(op opcode) {
	size, to, from := t.operand(0).n, t.temporary(i64, 0), t.temporary(i64, 1)
	run := func(code ...instruction) {
		for _, in := range code {
			t.compute(in)
		}
	}
	if t.discard(); op == opMemoryFill {
		t.discard()
	} else {
		run(instruction{opExtendU, 0}, instruction{opLocalSet, from})
	}
	run(instruction{opExtendU, 0}, instruction{opLocalSet, to})
	for n := int64(0); op == opMemoryCopy && n < size; n += 16 { // all first, since they may overlap
		run(instruction{opLocalGet, from}, instruction{opWrap, 0}, instruction{opV128Load, min(n, size-16)}, instruction{opLocalSet, t.temporary(v128, 1+n)})
	}
	for n := int64(0); n < size; n += 16 {
		value := t.temporary(v128, 0) // which is never set
		if op == opMemoryCopy {
			value = t.temporary(v128, 1+n)
		}
		run(instruction{opLocalGet, to}, instruction{opWrap, 0}, instruction{opLocalGet, value}, instruction{opV128Store, min(n, size-16)})
	}
}
