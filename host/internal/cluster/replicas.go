package cluster

import (
	"context"
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

func (m *member) declaresReplicas() bool {
	return object.Field[any](m.body, "spec", "replicas") != nil
}

// leavesReplicas reports whether an update must leave spec.replicas as it is.
func (m *member) leavesReplicas() bool {
	return m.autoscaled && !m.atZero || isReplicated(m.id) && !m.declaresReplicas()
}

func scaleTarget(namespace string, autoscaler map[string]any) object.ID {
	target := object.Field[any](autoscaler, "spec", "scaleTargetRef")
	return object.ID{
		Group: object.Group(object.Field[string](target, "apiVersion")), Kind: object.Field[string](target, "kind"),
		Namespace: namespace, Name: object.Field[string](target, "name"),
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
	targets, toZero := map[object.ID]bool{}, map[object.ID]bool{}
	add := func(namespace string, autoscaler map[string]any) {
		target := scaleTarget(namespace, autoscaler)
		// One that an operator has made, as KEDA does, is switched off and on by that operator.
		targets[target], toZero[target] = true, isZero(object.Field[any](autoscaler, "spec", "minReplicas")) || object.Field[any](autoscaler, "metadata", "ownerReferences") != nil
	}
	for _, live := range autoscalers {
		id, meta := kube.Autoscalers.Ref(live.GetNamespace(), live.GetName()).ID(), kube.MetaOf(live)
		_, recorded := p.parent.Entries[id]
		leaving := recorded && p.declared[id] == nil && !r.opts.NoPrune && r.owns(id, meta) && protection(id, meta) == ""
		if p.member(id) == nil && !leaving {
			add(id.Namespace, live.Object)
		}
	}
	for _, m := range p.members {
		if groupKind(m.id) == kindAutoscaler {
			add(m.id.Namespace, m.body)
		}
	}
	for _, m := range p.members {
		m.autoscaled = targets[m.id] || hidden[m.id.Namespace] && m.live != nil && fields.Autoscaled(m.live)
		// Zero replicas switch any other autoscaler off, so the source's count holds to and from zero.
		if m.scalesToZero = toZero[m.id]; !m.scalesToZero && isZero(object.Field[any](m.body, "spec", "replicas")) {
			m.autoscaled = false
		}
	}
	return nil
}

func isZero(number any) bool { return fmt.Sprint(number) == "0" }
