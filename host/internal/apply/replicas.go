package apply

import (
	"context"

	"github.com/bulkhead/bulkhead/host/internal/fields"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/resource"
)

func (m *member) declaresReplicas() bool {
	return resource.Field[any](m.body, "spec", "replicas") != nil
}

// leavesReplicas reports whether an update must leave spec.replicas as it is.
func (m *member) leavesReplicas() bool {
	return m.autoscaled || isReplicated(m.id) && !m.declaresReplicas()
}

func scaleTarget(namespace string, autoscaler map[string]any) resource.ID {
	target := resource.Field[any](autoscaler, "spec", "scaleTargetRef")
	return resource.ID{
		Group: resource.Group(resource.Field[string](target, "apiVersion")), Kind: resource.Field[string](target, "kind"),
		Namespace: namespace, Name: resource.Field[string](target, "name"),
	}
}

// findAutoscaled marks the members that an autoscaler will target after the run.
func (r *run) findAutoscaled(ctx context.Context, p *plan) error {
	candidates := filter(p.members, func(m *member) bool {
		return m.id.Namespace != "" && (m.declaresReplicas() || m.live != nil && !isReplicated(m.id) && p.parent.Entries[m.id].Replicas)
	})
	namespaces := map[string]bool{}
	for _, m := range candidates {
		namespaces[m.id.Namespace] = true
	}
	autoscalers, hidden, err := listIn(ctx, kube.Autoscalers, namespaces, r.client.List)
	if err != nil {
		return err
	}
	targets := map[resource.ID]bool{}
	for _, live := range autoscalers {
		id, meta := refID(kube.Autoscalers.Ref(live.GetNamespace(), live.GetName())), kube.MetaOf(live)
		_, recorded := p.parent.Entries[id]
		leaving := recorded && p.declared[id] == nil && !r.opts.NoPrune && r.owns(id, meta) && protection(id, meta) == ""
		if p.member(id) == nil && !leaving {
			targets[scaleTarget(id.Namespace, live.Object)] = true
		}
	}
	for _, m := range p.members {
		if groupKind(m.id) == kindAutoscaler {
			targets[scaleTarget(m.id.Namespace, m.body)] = true
		}
	}
	for _, m := range p.members {
		m.autoscaled = targets[m.id] || hidden[m.id.Namespace] && m.live != nil && fields.Autoscaled(m.live)
	}
	return nil
}
