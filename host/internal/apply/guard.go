package apply

import (
	"fmt"
	"strings"
)

// routineDeletes is how many deletes are never too many for their share.
const routineDeletes = 10

// guard refuses a prune that looks like an accident.
func (r *run) guard(p *plan, emptyRender bool) error {
	var deletes []string
	size := 0 // of the set as it is in the cluster
	for _, x := range p.removals {
		if x.Action == Remove {
			deletes = append(deletes, x.id.String())
		}
		if x.live != nil && !x.terminating() && !x.forgotten && !x.undeclaredHome() {
			size++
		}
	}
	for _, m := range p.members {
		if _, recorded := p.parent.Entries[m.id]; recorded && m.live != nil {
			size++
		}
	}
	n := len(deletes)
	hint := fmt.Sprintf("hint: nothing was written; `bulkhead diff` shows the plan, and --allow-deletes %d allows it", n)

	if allowed := r.opts.AllowDeletes; allowed != nil {
		if n > *allowed {
			return fmt.Errorf("this would delete %s of set %s, and --allow-deletes allows %d: %s\n%s", count(n), r.set, *allowed, someOf(deletes), hint)
		}
		return nil
	}
	if r.deleting || r.opts.NoPrune {
		return nil
	}
	others := filter(p.oldTargets, func(target string) bool { return target != p.target })
	switch {
	case emptyRender && n > 0 && n == size:
		return fmt.Errorf("the render is empty, and would delete all %s of set %s\n%s", count(n), r.set, hint)
	case emptyRender && !p.idle() && p.parent.Exists():
		return fmt.Errorf("the render is empty, and would delete %d of the %s of set %s\n%s", n, count(size), r.set, hint)
	case emptyRender && !p.parent.Exists():
		return fmt.Errorf("the render is empty, so there is nothing to put in set %s\nhint: check the target; --allow-deletes 0 creates an empty set", r.set)
	case n > 0 && len(others) > 0:
		return fmt.Errorf("set %s was applied from another target, %q, and %q would delete %s: %s\nhint: give each target a set of its own with --applyset\n%s",
			r.set, strings.Join(others, ", "), p.target, count(n), someOf(deletes), hint)
	case n > routineDeletes && 2*n > size:
		return fmt.Errorf("this would delete %d of the %s of set %s, which is over half: %s\n%s", n, count(size), r.set, someOf(deletes), hint)
	}
	return nil
}
