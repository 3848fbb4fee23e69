package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// declare turns objects into the plan's members. After it, every identity is
// as the server would spell it, so identities can be compared.
func (r *run) declare(ctx context.Context, p *plan, objects []object.Object) error {
	var declared []*member
	for _, obj := range objects {
		m, err := newMember(obj)
		if err != nil {
			return fmt.Errorf("%s: %w", describe(obj.ID(), obj.Source), err)
		}
		reason := m.notForTheCluster()
		if m.disabled && p.partial { // a whole run would release it
			reason = "it is marked " + m.markWith(unmanaged)
		}
		if reason != "" {
			m.ID, m.Action, m.Note = m.id, Ignore, reason
			p.ignored = append(p.ignored, m.Change)
			continue
		}
		declared = append(declared, m)
	}

	crds := map[schema.GroupKind]*member{}
	extensions := map[string]bool{} // the groups that the set's APIServices serve
	versions := map[schema.GroupVersionKind]bool{}
	for _, m := range declared {
		versions[m.gvk()] = true
	}
	for _, m := range append(p.earlierInOrder(), declared...) {
		switch {
		case m.disabled:
		case groupKind(m.id) == kindCRD:
			crds[definedKind(m.body)] = m
		case groupKind(m.id) == kindAPIService:
			extensions[object.Field[string](m.body, "spec", "group")] = true
		}
	}
	kinds, err := p.findKinds(ctx, versions)
	if err != nil {
		return err
	}

	for _, m := range declared {
		m.crd = crds[groupKind(m.id)]
		found := kinds[m.gvk()]
		isHook := object.HookKey(m.annotations) != "" && !m.disabled
		if err := m.resolve(found.Resource, found.err, extensions[m.id.Group] || isHook); err != nil {
			return fmt.Errorf("%s: %w", describe(m.id, m.Source), err)
		}
		r.place(m)
		if m.id.Namespace != "" && kube.CheckName(m.id.Namespace) != nil {
			return fmt.Errorf("%s: %q is not a valid namespace", describe(m.id, m.Source), m.id.Namespace)
		}
		if isHook {
			if err := r.declareHook(p, m); err != nil {
				return fmt.Errorf("%s: %w", describe(m.id, m.Source), err)
			}
			continue
		}
		if twin := p.declared[m.id]; twin != nil && m.shared && twin.written.SameAs(m.written) {
			continue
		} else if twin != nil {
			return problem.New("%s is declared twice, in %s and in %s", m.id, twin.Source, m.Source).
				Hint("an object that names no namespace is in %q, and a cluster-scoped one is in none", r.set.Namespace)
		}
		p.declared[m.id] = m
		if !m.disabled {
			p.members = append(p.members, m)
		}
	}
	return nil
}

// expect notes what another set is about to apply. That set has checked the objects.
func (p *plan) expect(objects []object.Object) {
	p.earlier = map[object.ID]*member{}
	for _, obj := range objects {
		if m, err := newMember(obj); err == nil {
			m.Action, m.stage, p.earlier[m.id] = Create, stageOf(m.id), m
		}
	}
}

func (p *plan) earlierInOrder() []*member {
	return slices.SortedFunc(maps.Values(p.earlier), func(a, b *member) int { return inventory.CompareIDs(a.id, b.id) })
}

func (m *member) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(m.APIVersion, m.id.Kind)
}

func definedKind(crd map[string]any) schema.GroupKind {
	return schema.GroupKind{Group: object.Field[string](crd, "spec", "group"), Kind: object.Field[string](crd, "spec", "names", "kind")}
}

// servedVersions returns a CRD's resource in each version that it serves.
func servedVersions(crd map[string]any) []kube.Resource {
	var served []kube.Resource
	kind := definedKind(crd)
	for _, version := range object.Field[[]any](crd, "spec", "versions") {
		if object.Field[bool](version, "served") {
			served = append(served, kube.Resource{
				Group: kind.Group, Version: object.Field[string](version, "name"), Kind: kind.Kind,
				Plural:     object.Field[string](crd, "spec", "names", "plural"),
				Namespaced: object.Field[string](crd, "spec", "scope") != "Cluster",
			})
		}
	}
	return served
}

type foundKind struct {
	kube.Resource
	err error
}

// findKinds looks kinds up concurrently, each in the given version if it can.
func (p *plan) findKinds(ctx context.Context, wanted map[schema.GroupVersionKind]bool) (map[schema.GroupVersionKind]*foundKind, error) {
	var all []schema.GroupVersionKind
	kinds := map[schema.GroupVersionKind]*foundKind{}
	for gvk := range wanted {
		all, kinds[gvk] = append(all, gvk), &foundKind{}
	}
	return kinds, each(ctx, all, func(gvk schema.GroupVersionKind) error {
		found := kinds[gvk]
		if found.Resource, found.err = p.discovery.FindAnyVersion(ctx, gvk); fatal(ctx, found.err) {
			return found.err
		}
		return nil
	})
}

// resolve decides where the member lives, given what discovery said.
func (m *member) resolve(served kube.Resource, err error, extension bool) error {
	gvk := m.gvk()
	if err == nil {
		m.readable, m.resource = served, served
		if served.Version == gvk.Version || m.disabled {
			return nil
		}
	}
	if m.crd != nil {
		versions := servedVersions(m.crd.body)
		at := slices.IndexFunc(versions, func(r kube.Resource) bool { return r.Version == gvk.Version })
		if at < 0 {
			return problem.New("%s does not serve version %s", m.crd.id, gvk.Version).Hint("correct the apiVersion")
		}
		m.resource = versions[at]
		m.Unchecked = fmt.Sprintf("%s does not serve it yet", m.crd.id)
		return nil
	}
	switch {
	case err == nil:
		return problem.New("the cluster does not serve %s in %s", gvk.Kind, m.APIVersion).Hint("it does in %s", served.APIVersion())
	case extension || len(m.dependsOn) > 0 || m.disabled && errors.Is(err, kube.ErrNoKind):
		// Something in this run may bring the kind. Its scope is a guess, which
		// is checked before the write.
		m.resource = kube.Resource{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Namespaced: m.id.Namespace != ""}
		m.Unchecked = "the cluster does not serve its kind yet"
		return nil
	case errors.Is(err, kube.ErrNoKind):
		return problem.New("the cluster has no kind %s in %s", gvk.Kind, m.APIVersion).
			Hint("check the spelling, or add the CRD to the set; if an operator installs it, name the operator in %s", keyDependsOn)
	}
	return problem.Wrap(err).Hint("nothing was written; run again when that API is back")
}

// resolveLate finds a kind that was not served when the plan was made.
func (r *run) resolveLate(ctx context.Context, m *member) error {
	served, err := r.client.Discover().Find(ctx, m.gvk())
	if err != nil {
		return err
	}
	if served.Namespaced != m.resource.Namespaced {
		return problem.New("the scope of its kind was not known when the run began").Hint("run again, now that the cluster serves the kind")
	}
	m.resource = served
	return r.tidy(ctx, m)
}
