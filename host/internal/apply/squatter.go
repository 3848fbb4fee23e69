package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// squatters returns the Services that this run prunes and that hold a port or
// an address that m asks for: what a renamed Service runs into.
func (r *run) squatters(ctx context.Context, p *plan, m *member) []*removal {
	wanted := allocations(m.body)
	if groupKind(m.id) != kindService || !m.needsWrite || len(wanted) == 0 {
		return nil
	}
	return filter(p.removals, func(x *removal) bool {
		if groupKind(x.id) != kindService || x.Action != Remove {
			return false
		}
		live, _ := r.client.Get(ctx, x.ref) // one that cannot be read is not blamed
		return live != nil && slices.ContainsFunc(allocations(live.Object), func(held string) bool { return slices.Contains(wanted, held) })
	})
}

// blamedSquatters is squatters, if they can be the cause of err.
func (r *run) blamedSquatters(ctx context.Context, p *plan, m *member, err error) []*removal {
	if !strings.Contains(err.Error(), "already allocated") {
		return nil
	}
	return r.squatters(ctx, p, m)
}

// allocations returns what no two Services can share.
func allocations(service map[string]any) []string {
	values := []any{field[any](service, "spec", "clusterIP"), field[any](service, "spec", "healthCheckNodePort")}
	values = append(values, field[[]any](service, "spec", "clusterIPs")...)
	for _, port := range field[[]any](service, "spec", "ports") {
		values = append(values, field[any](port, "nodePort"))
	}
	var held []string
	for _, value := range values {
		if text := fmt.Sprint(value); value != nil && text != "" && text != "0" && text != "None" {
			held = append(held, text)
		}
	}
	return held
}
