package optimize

import "slices"

// Go's conventions.
const (
	resumeLocal = 0 // the parameter: where to resume, or 0 for a call
	stackLocal  = 1
	stackGlobal = 0
	addressSize = 8 // of a return address, which a caller pushes
)

// What splitting puts in place of Go's idioms.
const (
	opJump       opcode = 0x100 + iota // to the block n
	opJumpIf                           // likewise
	opMoveStack                        // adds n to the stack pointer
	opUnwind                           // returns 1, to switch goroutines
	opUnwindIf                         //
	opPanicIf                          // for a nil pointer, with the return address n
	opReturnFrom                       // a call has popped its return address
)

// block is a basic block of Go's, or the part of one that follows a call.
type block struct {
	code        []instruction
	next        []*block
	first, last int64 // the values of resumeLocal that lead here
	resumes     bool

	node  *node
	edges int   // that lead here, from blocks or by resuming
	known state // at its start
	slots []slot
}

type function struct {
	*module
	locals   []byte
	blocks   []*block // the first is the entry
	frame    int64    // its size
	nilPanic int64    // the index of that function, if it is called

	addresses
}

// anyNumber matches every operand, in a pattern.
const anyNumber = -1 << 63

// cursor reads code by patterns.
type cursor []instruction

// take removes a pattern from the start, and returns what has matched, or nil.
func (c *cursor) take(pattern ...instruction) []instruction {
	if len(*c) < len(pattern) || !slices.EqualFunc(pattern, (*c)[:len(pattern)], func(p, in instruction) bool { return p.op == in.op && (p.n == anyNumber || p.n == in.n) }) {
		return nil
	}
	taken := (*c)[:len(pattern)]
	*c = (*c)[len(pattern):]
	return taken
}

func moveStack(by opcode) []instruction {
	return []instruction{{opLocalGet, stackLocal}, {opI32Const, anyNumber}, {by, 0}, {opLocalTee, stackLocal}, {opGlobalSet, stackGlobal}}
}

var (
	readStack              = []instruction{{opGlobalGet, stackGlobal}, {opLocalSet, stackLocal}}
	growStack, shrinkStack = moveStack(opI32Sub), moveStack(opI32Add)
	jump                   = []instruction{{opI32Const, anyNumber}, {opLocalSet, resumeLocal}, {opBr, anyNumber}}
	jumpIf                 = slices.Concat([]instruction{{opIf, 0}}, jump, []instruction{{opEnd, 0}})
	pushReturn             = slices.Concat(growStack, []instruction{{opLocalGet, stackLocal}, {opI64Const, anyNumber}, {opI64Store, 0}})
	callIf                 = slices.Concat([]instruction{{opIf, 0}}, pushReturn, []instruction{{opI32Const, 0}, {opCall, anyNumber}}, readStack, []instruction{{opBrIf, anyNumber}, {opEnd, 0}})
)

// split finds the blocks between the labels of a function's jump table.
func (m *module) split(d decoded) *function {
	c := cursor(d.code)
	require(!d.unusual && c.take(readStack...) != nil)
	opened := 0
	for c.take(instruction{opBlock, 0}) != nil || c.take(instruction{opLoop, 0}) != nil {
		opened++
	}
	// Without a table, what is open is the block that unwinds.
	count, unwinds := 1, opened == 1
	if d.table != nil {
		require(c.take(instruction{opLocalGet, resumeLocal}, instruction{opBrTable, 0}, instruction{opEnd, 0}) != nil)
		count = int(d.table[len(d.table)-1]) + 1
		unwinds = opened > count && d.code[len(readStack)].op == opBlock
	}
	require(d.table != nil || opened == 0)

	f := &function{module: m, locals: d.locals}
	for range count {
		f.blocks = append(f.blocks, &block{first: -1})
	}
	for pc, index := range d.table {
		if f.blocks[index].last = int64(pc); f.blocks[index].first < 0 {
			f.blocks[index].first = int64(pc)
		}
	}
	s := splitter{function: f, cursor: c, table: d.table, unwinds: unwinds}
	for i := range f.blocks {
		s.outer = opened - 1 - i
		s.fill(i)
	}
	// Assembly can be entered past its first instruction, as goexit is.
	f.blocks[0].resumes = f.frame == 0 && f.blocks[0].last > 0
	return f
}

type splitter struct {
	*function
	cursor
	table   []int64
	unwinds bool // the outermost block returns 1
	outer   int  // how many blocks and loops are open around the one being filled
}

// fill reads one block, up to its label's end.
func (s *splitter) fill(index int) {
	b := s.blocks[index]
	var nested int        // ifs
	var pushed, left bool // a return address; the block, for good
	add := func(op opcode, n int64) {
		if !left {
			b.code = append(b.code, instruction{op, n})
			left = nested == 0 && (op == opJump || op == opUnwind || op == opReturn || op == opUnreachable)
		}
	}
	addJump := func(op opcode, to int64) {
		if require(to > 0); !left {
			b.next = append(b.next, s.blocks[to])
			add(op, to)
		}
	}
	for {
		before := s.cursor
		if found := s.take(callIf...); found != nil && s.functions[found[10].n].Name == nilPanic && found[2].n == addressSize {
			s.nilPanic = found[10].n
			add(opPanicIf, found[7].n)
			continue
		}
		s.cursor = before
		if found := s.take(jumpIf...); found != nil {
			require(found[3].n == int64(len(s.blocks)-index+nested))
			addJump(opJumpIf, s.table[found[1].n])
		} else if found := s.take(jump...); found != nil {
			require(found[2].n == int64(len(s.blocks)-1-index+nested))
			addJump(opJump, s.table[found[0].n])
		} else if found := s.take(pushReturn...); found != nil && found[1].n == addressSize && s.isCallAhead() {
			pushed = true
			add(opMoveStack, -addressSize)
			for _, in := range found[len(growStack):] {
				add(in.op, in.n)
			}
		} else if s.cursor = before; s.take(growStack...) != nil {
			require(index == 0 && nested == 0 && s.frame == 0 && before[1].n < maxFrame)
			s.frame = before[1].n
			add(opMoveStack, -s.frame)
		} else if found := s.take(shrinkStack...); found != nil {
			add(opMoveStack, found[1].n)
		} else {
			in := s.cursor[0]
			switch s.cursor = s.cursor[1:]; in.op {
			case opCall, opCallIndirect:
				require(s.take(readStack...) != nil)
				returns := in.op == opCallIndirect || !s.neverReturns[in.n]
				b.resumes = b.resumes || in.op == opCall && s.functions[in.n].Name == deferReturn
				if add(in.op, in.n); pushed {
					add(opReturnFrom, 0)
				}
				if found := s.take(instruction{opBrIf, anyNumber}); found != nil && returns {
					require(pushed && s.unwinds && nested == 0 && s.cursor[0].op == opEnd && found[0].n == int64(s.outer-1))
					add(opUnwindIf, 0)
					s.blocks[index+1].resumes = !left
				} else if found != nil {
					require(pushed && s.unwinds && found[0].n == int64(s.outer-1+nested))
					add(opUnwind, 0)
				}
				pushed = false
			case opIf:
				add(opIf, 0)
				nested++
			case opEnd:
				if nested--; nested >= 0 {
					add(opEnd, 0)
				} else if nested = 0; index+1 < len(s.blocks) {
					addJump(opJump, int64(index+1))
					return
				} else {
					add(opUnreachable, 0)
					return
				}
			case opLocalTee:
				require(in.n != stackLocal)
				add(opLocalSet, in.n)
				add(opLocalGet, in.n)
			default:
				require(in.op != opBlock && in.op != opLoop && in.op != opBr && in.op != opBrIf && in != instruction{opLocalSet, stackLocal} && in != instruction{opGlobalSet, stackGlobal})
				add(in.op, in.n)
			}
		}
	}
}

// maxFrame keeps a frame's lowest address above zero, even before the stack has grown for it.
const maxFrame = 64 << 10

// isCallAhead tells a return address from the first store into a frame of its size.
func (s *splitter) isCallAhead() bool {
	direct, indirect := s.cursor, s.cursor
	return direct.take(instruction{opI32Const, 0}, instruction{opCall, anyNumber}) != nil ||
		indirect.take(instruction{opI64Const, 16}, instruction{opI64ShrU, 0}, instruction{opWrap, 0}, instruction{opLocalSet, resumeLocal}) != nil
}
