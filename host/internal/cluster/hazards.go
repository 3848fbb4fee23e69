package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// checkHazards refuses the apply if a step has reported that an object is not what the source asks for.
func (r *run) checkHazards(_ context.Context, p *plan) (refusals error) {
	for _, h := range p.source.Hazards {
		id := h.Object
		id.Namespace = cmp.Or(id.Namespace, r.set.Namespace)
		// A later step may have renamed an object that has lost something.
		if m := p.member(id); m == nil && (h.Namespace != "" || p.partial) || id.Namespace == h.Namespace {
			continue
		}
		refusals = errors.Join(refusals, problem.Parse(h.Message))
	}
	if refusals == nil {
		return nil
	}
	return problem.Invalid.New("nothing was applied, since the objects are not what the source asks for\n%w", refusals)
}
