package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// blockers returns the objects that this run would prune, and that stand in
// the way of applying m: a prune waits for the apply, so neither would happen.
// The refusal is the server's, or nil if it has made none yet.
func (r *run) blockers(ctx context.Context, p *plan, m *member, refusal error) []*removal {
	var wanted []string
	if groupKind(m.id) == kindService && (refusal == nil || strings.Contains(refusal.Error(), "already allocated")) {
		wanted = allocations(m.body)
	}
	byWebhook := refusal != nil && strings.Contains(refusal.Error(), "webhook \"")
	if len(wanted) == 0 && !byWebhook {
		return nil
	}
	return filter(p.removals, func(x *removal) bool {
		suspect := groupKind(x.id) == kindService && len(wanted) > 0 || x.id.Group == groupAdmission && byWebhook
		if !suspect || x.Action != Remove || x.Outcome != Planned {
			return false
		}
		live, _ := r.client.Get(ctx, x.ref) // one that cannot be read is not blamed
		switch {
		case live == nil:
			return false
		case x.id.Group == groupAdmission:
			return hasWebhookIn(live.Object, refusal)
		}
		return slices.ContainsFunc(allocations(live.Object), func(held string) bool { return slices.Contains(wanted, held) })
	})
}

// hasWebhookIn reports whether err names one of a configuration's webhooks.
func hasWebhookIn(configuration map[string]any, err error) bool {
	return slices.ContainsFunc(resource.Field[[]any](configuration, "webhooks"), func(webhook any) bool {
		return strings.Contains(err.Error(), fmt.Sprintf("webhook %q", resource.Field[string](webhook, "name")))
	})
}

// allocations returns what no two Services can share.
func allocations(service map[string]any) []string {
	values := []any{resource.Field[any](service, "spec", "clusterIP"), resource.Field[any](service, "spec", "healthCheckNodePort")}
	values = append(values, resource.Field[[]any](service, "spec", "clusterIPs")...)
	for _, port := range resource.Field[[]any](service, "spec", "ports") {
		values = append(values, resource.Field[any](port, "nodePort"))
	}
	var held []string
	for _, value := range values {
		if text := fmt.Sprint(value); value != nil && text != "" && text != "0" && text != "None" {
			held = append(held, text)
		}
	}
	return held
}
