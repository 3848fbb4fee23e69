package optimize

import "encoding/binary"

type encoder struct {
	*function
	out   []byte
	depth int

	shared         []*base // that last through the function
	unwind, panics node
	returnAddress  int64 // the local that a nil check leaves it in
}

func (e *encoder) emit(op opcode, n int64) {
	switch e.out = (instruction{op, n}).appendTo(e.out); op {
	case opBlock, opLoop, opIf:
		e.depth++
	case opEnd:
		e.depth--
	}
}

func (e *encoder) emitAll(code ...instruction) {
	for _, in := range code {
		e.emit(in.op, in.n)
	}
}

func (e *encoder) branch(op opcode, to *node) { e.emit(op, int64(e.depth-to.depth)) }

// open starts a block that ends at a node's label. The bases wait beneath it, since where paths meet, wazero takes
// what is in a local for a new value, whose bounds it does not know.
func (e *encoder) open(n *node) {
	for _, b := range e.shared {
		e.emit(opLocalGet, b.local)
	}
	e.emit(opBlock, 0)
	n.depth = e.depth
}

func (e *encoder) close() {
	e.emit(opEnd, 0)
	for i := range e.shared {
		e.emit(opLocalSet, e.shared[len(e.shared)-1-i].local)
	}
}

// probe has wazero check a base's furthest access. The load itself is dead code.
func (e *encoder) probe(b *base) {
	if b.accesses > 0 {
		e.emitAll(instruction{opLocalGet, b.local}, instruction{opI32Load8U, b.end - 1}, instruction{opDrop, 0})
	}
}

func (f *function) encode(top *node) []byte {
	e := encoder{function: f, shared: []*base{&f.frameBase}}
	if f.nilPanic != 0 {
		e.returnAddress = f.newLocal(i64)
		f.frameBase.reach(addressSize)
	}
	if f.zero.accesses > 1 {
		e.shared = append(e.shared, &f.zero)
	}
	e.emitAll(instruction{opGlobalGet, stackGlobal}, instruction{opI32Const, addressSize})
	if top.ways != nil && f.frame > 0 { // one that resumes has its frame
		e.emitAll(instruction{opI32Const, addressSize + f.frame}, instruction{opLocalGet, resumeLocal}, instruction{opSelect, 0})
	} else if f.frame > 0 {
		e.emitAll(instruction{opDrop, 0}, instruction{opI32Const, addressSize + f.frame})
	}
	e.emitAll(instruction{opI32Sub, 0}, instruction{opLocalSet, stackLocal}, instruction{opI32Const, 0}, instruction{opLocalSet, f.zero.local})
	for _, b := range e.shared {
		e.probe(b)
	}

	e.emit(opBlock, 0)
	if e.unwind.depth = e.depth; f.nilPanic != 0 {
		e.open(&e.panics)
	}
	if e.body(top); f.nilPanic != 0 {
		e.close()
		e.emitAll(instruction{opLocalGet, stackLocal}, instruction{opGlobalSet, stackGlobal}, instruction{opLocalGet, stackLocal}, instruction{opLocalGet, e.returnAddress},
			instruction{opI64Store, 0}, instruction{opI32Const, 0}, instruction{opCall, f.nilPanic}, instruction{opDrop, 0})
	}
	e.emitAll(instruction{opEnd, 0}, instruction{opI32Const, 1}, instruction{opEnd, 0})

	declared := binary.AppendUvarint(nil, uint64(len(f.locals)-1))
	for _, kind := range f.locals[1:] {
		declared = append(declared, 1, kind)
	}
	return append(declared, e.out...)
}

// body writes the function's, or a loop's.
func (e *encoder) body(n *node) {
	for i := range n.body {
		if part := n.body[len(n.body)-1-i]; part.labelled {
			e.open(part)
		}
	}
	e.dispatch(n)
	for _, part := range n.body {
		if part.labelled {
			e.close()
		}
		if part.body == nil {
			e.block(part.block)
			continue
		}
		e.emit(opLoop, 0)
		part.depth = e.depth
		for _, b := range e.shared {
			e.probe(b)
		}
		e.body(part)
		e.emitAll(instruction{opEnd, 0}, instruction{opUnreachable, 0})
	}
}

func (e *encoder) dispatch(n *node) {
	if n.ways == nil {
		return
	}
	e.emitAll(instruction{opLocalGet, resumeLocal}, instruction{opIf, 0})
	for _, to := range n.ways {
		if e.emitAll(instruction{opLocalGet, resumeLocal}, instruction{opI32Const, to.first}); to.first == to.last {
			e.emit(opI32Eq, 0)
		} else {
			e.emitAll(instruction{opI32Sub, 0}, instruction{opI32Const, to.last - to.first}, instruction{opI32LeU, 0})
		}
		e.branch(opBrIf, n.childWith(to))
	}
	if n.parent == nil { // in a loop, what is left is its head
		e.emit(opUnreachable, 0)
	}
	e.emit(opEnd, 0)
	e.keepBases()
}

// keepBases follows the end of an if. The first reading of a local there still gives the value from before.
func (e *encoder) keepBases() {
	for _, b := range e.shared {
		e.emitAll(instruction{opLocalGet, b.local}, instruction{opLocalSet, b.local})
	}
}

func (e *encoder) block(b *block) {
	for _, s := range b.slots {
		switch {
		case s.kind != written:
			e.value(s)
		case s.op == opJump:
			e.jump(opBr, b, e.blocks[s.n])
		case s.op == opJumpIf:
			e.jump(opBrIf, b, e.blocks[s.n])
		case s.op == opUnwind:
			e.branch(opBr, &e.unwind)
		case s.op == opUnwindIf:
			e.branch(opBrIf, &e.unwind)
		case s.op == opPanicIf:
			e.emitAll(instruction{opI64Const, s.n}, instruction{opLocalSet, e.returnAddress})
			e.branch(opBrIf, &e.panics)
		case s.op == opEnd:
			e.emit(opEnd, 0)
			e.keepBases()
		case s.op != opNop:
			e.emit(s.op, s.n)
		}
	}
}

func (e *encoder) jump(op opcode, from, to *block) {
	target := route(from, to)
	if target.body != nil && target.block == to {
		e.emitAll(instruction{opI32Const, 0}, instruction{opLocalSet, resumeLocal})
	} else if target.body != nil {
		e.emitAll(instruction{opI32Const, to.first}, instruction{opLocalSet, resumeLocal})
	}
	e.branch(op, target)
}

func (e *encoder) value(s slot) {
	switch {
	case s.first:
		e.emitAll(instruction{opLocalGet, s.n}, instruction{opWrap, 0}, instruction{opLocalTee, s.base.local})
		if s.base.accesses > 1 {
			e.probe(s.base)
		}
	case s.base != nil:
		e.emit(opLocalGet, s.base.local)
	case s.kind == register:
		e.emit(opLocalGet, s.n)
	case s.kind == constant && s.short:
		e.emit(opI32Const, s.n)
	case s.kind == constant:
		e.emit(opI64Const, s.n)
	default:
		if e.emit(opLocalGet, stackLocal); s.n != 0 {
			e.emitAll(instruction{opI32Const, s.n}, instruction{opI32Add, 0})
		}
		if !s.short {
			e.emit(opExtendU, 0)
		}
	}
}
