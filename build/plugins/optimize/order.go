package optimize

import "slices"

// node is a block, or a loop. The function itself is the outermost, and is no loop.
//
// Wasm enters a loop only at its top. So whatever leads into the middle of one, as resuming does, names its
// block in resumeLocal, and a dispatch at the top of each loop on the way passes it on.
type node struct {
	block  *block // a loop's is its head
	parent *node
	body   []*node  // in an order in which only a jump to the head goes back
	ways   []*block // that the dispatch leads to

	labelled bool
	depth    int // of its label, while that is open
}

func (n *node) holds(b *block) bool {
	for at := b.node; at != nil; at = at.parent {
		if at == n {
			return true
		}
	}
	return false
}

// childWith returns the part of a loop's body that holds a block.
func (n *node) childWith(b *block) *node {
	at := b.node
	for at.parent != n {
		at = at.parent
	}
	return at
}

// order finds the loops, and the ways into them. It leaves out the blocks that nothing leads to.
func (f *function) order() *node {
	top := &node{block: f.blocks[0]}
	roots := slices.DeleteFunc(slices.Clone(f.blocks), func(b *block) bool { return !b.resumes && b != top.block })
	top.fill(roots, func(*block) bool { return true })
	top.block.edges++
	for _, b := range roots {
		if b.resumes {
			b.edges++
			top.openWay(b)
		}
	}
	for _, b := range f.blocks {
		for _, to := range b.next {
			if b.node != nil {
				to.edges++
				if target := route(b, to); target.body != nil && to != target.block {
					target.openWay(to)
				}
			}
		}
	}
	return top
}

// route returns the loop that a jump repeats, or else the node that it goes forward to.
func route(from, to *block) *node {
	around := from.node.parent
	for !around.holds(to) {
		around = around.parent
	}
	if around.block == to && around.parent != nil {
		return around
	}
	target := around.childWith(to)
	target.labelled = true
	return target
}

// openWay has the dispatches lead from the top of a loop to a block.
func (n *node) openWay(to *block) {
	for ; n.body != nil && (n.parent == nil || n.block != to) && !slices.Contains(n.ways, to); n = n.childWith(to) {
		n.ways, n.childWith(to).labelled = append(n.ways, to), true
	}
}

// fill sorts the blocks that some roots lead to, within a set. Its loops are the strongly connected components.
func (n *node) fill(roots []*block, within func(*block) bool) {
	const done = 1 << 30
	number := map[*block]int{}
	var open []*block
	var visit func(b *block) int
	visit = func(b *block) (lowest int) {
		number[b] = len(number) + 1
		lowest, open = number[b], append(open, b)
		at, repeats := len(open)-1, false
		for _, to := range b.next {
			if !within(to) {
				continue
			} else if repeats = repeats || to == b; number[to] == 0 {
				lowest = min(lowest, visit(to))
			} else {
				lowest = min(lowest, number[to])
			}
		}
		if lowest < number[b] {
			return lowest
		}
		part, members := &node{block: b, parent: n}, map[*block]bool{}
		for _, member := range open[at:] {
			number[member], members[member] = done, member != b
		}
		if open, b.node = open[:at], part; repeats || len(members) > 1 {
			part.fill([]*block{b}, func(other *block) bool { return members[other] })
		}
		n.body = append(n.body, part)
		return done
	}
	for _, root := range roots {
		if number[root] == 0 {
			visit(root)
		}
	}
	// Each has come after all that it leads to. Nothing leads to the first root, so it can run first.
	slices.Reverse(n.body)
	first := roots[0].node
	for first.parent != n {
		first = first.parent
	}
	n.body = slices.Insert(slices.DeleteFunc(n.body, func(part *node) bool { return part == first }), 0, first)
}
