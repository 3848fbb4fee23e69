package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// node is an object's place in the order of a run.
type node struct {
	id    object.ID
	stage stage
	needs []object.ID // what must come first, if it is in the run
	wave  int         // from 1
}

func (n *node) compare(other *node) int {
	return cmp.Or(cmp.Compare(n.wave, other.wave), inventory.CompareIDs(n.id, other.id))
}

// layer gives each node a wave: of the nodes whose needs are met, those of the earliest stage form the next
// wave. It returns a cycle if there is one, and then the nodes that it held up share the last wave.
func layer(nodes []*node) []object.ID {
	byID := make(map[object.ID]*node, len(nodes))
	for _, n := range nodes {
		byID[n.id] = n
	}
	var ready [stageCount][]*node
	unmet, dependents := map[*node]int{}, map[*node][]*node{}
	for _, n := range nodes {
		for _, id := range n.needs {
			if need := byID[id]; need != nil {
				unmet[n]++
				dependents[need] = append(dependents[need], n)
			}
		}
		if unmet[n] == 0 {
			ready[n.stage] = append(ready[n.stage], n)
		}
	}
	wave := 1
	for ; ; wave++ {
		earliest := slices.IndexFunc(ready[:], func(nodes []*node) bool { return len(nodes) > 0 })
		if earliest < 0 {
			break
		}
		current := ready[earliest]
		ready[earliest] = nil
		for _, n := range current {
			n.wave = wave
			for _, dependent := range dependents[n] {
				if unmet[dependent]--; unmet[dependent] == 0 {
					ready[dependent.stage] = append(ready[dependent.stage], dependent)
				}
			}
		}
	}

	stuck := filter(nodes, func(n *node) bool { return unmet[n] > 0 })
	if len(stuck) == 0 {
		return nil
	}
	for _, n := range stuck {
		n.wave = wave
	}
	// Each stuck node needs another, so following them must come round.
	var path []object.ID
	for n := stuck[0]; ; {
		if at := slices.Index(path, n.id); at >= 0 {
			return append(path[at:], n.id)
		}
		path = append(path, n.id)
		n = byID[n.needs[slices.IndexFunc(n.needs, func(id object.ID) bool { return unmet[byID[id]] > 0 })]]
	}
}

// inWaves splits items that are sorted by wave.
func inWaves[T any](items []T, wave func(T) int) [][]T {
	var waves [][]T
	for i, item := range items {
		if i == 0 || wave(item) != wave(items[i-1]) {
			waves = append(waves, nil)
		}
		waves[len(waves)-1] = append(waves[len(waves)-1], item)
	}
	return waves
}

// order sorts the plan's members into waves.
func (p *plan) order() error {
	nodes := make([]*node, len(p.members))
	for i, m := range p.members {
		nodes[i], m.stage, m.needs = &m.node, stageOf(m.id), slices.Clone(m.dependsOn)
		if m.id.Namespace != "" {
			m.needs = append(m.needs, namespaceID(m.id.Namespace))
		}
		if m.crd != nil {
			m.needs = append(m.needs, m.crd.id)
		}
	}
	for _, m := range p.members {
		for _, service := range calledServices(m) {
			for _, backend := range p.backendsOf(service) {
				p.bringForward(backend)
			}
		}
		if m.stage == stageWebhook {
			p.bringNeedsForward(m)
		}
	}
	if cycle := layer(nodes); cycle != nil {
		names := make([]string, len(cycle))
		for i, id := range cycle {
			names[i] = id.String()
		}
		return problem.New("dependency cycle: %s", strings.Join(names, " -> ")).
			Hint("remove one of these from %s; an object also depends on its Namespace and its CRD", keyDependsOn)
	}
	slices.SortFunc(p.members, func(a, b *member) int { return a.compare(&b.node) })
	return nil
}

// bringForward puts a member, and all that it needs, ahead of the webhooks.
func (p *plan) bringForward(m *member) {
	m.stage = min(m.stage, stageBackend)
	p.bringNeedsForward(m)
}

func (p *plan) bringNeedsForward(m *member) {
	for _, id := range m.needs {
		if need := p.member(id); need != nil && need.stage > stageBackend {
			p.bringForward(need)
		}
	}
}

// calledServices returns the Services that the API server calls because of m.
func calledServices(m *member) []object.ID {
	var services []object.ID
	for _, config := range clientConfigs(m) {
		reference := config["service"]
		services = append(services, object.ID{Kind: kindService.Kind, Namespace: object.Field[string](reference, "namespace"), Name: object.Field[string](reference, "name")})
	}
	return services
}

// backendsOf returns the workloads whose Pods a Service of the set selects.
func (p *plan) backendsOf(id object.ID) []*member {
	service := p.member(id)
	if service == nil {
		return nil
	}
	selector := object.Field[map[string]any](service.body, "spec", "selector")
	return filter(p.members, func(m *member) bool {
		for key := range selector {
			label := object.Field[string](m.body, "spec", "template", "metadata", "labels", key)
			if m.id.Group == "" && m.id.Kind == "Pod" {
				label = m.labels[key]
			}
			if label != object.Field[string](selector, key) {
				return false
			}
		}
		return len(selector) > 0 && m.id.Namespace == id.Namespace
	})
}
