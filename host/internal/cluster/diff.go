package cluster

import (
	"context"
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/diff"
)

// makeDiffs reads all that it will show first, so that every Secret is known
// before any text is masked.
func (r *run) makeDiffs(ctx context.Context, p *plan) error {
	if !r.opts.Diff {
		return nil
	}
	var refs []kube.Ref
	for _, x := range p.removals {
		if x.live != nil && (x.Action == Remove || groupKind(x.id) == kindSecret) {
			refs = append(refs, x.ref)
		}
	}
	changing := filter(p.members, func(m *member) bool { return m.Action != Unchanged && m.Outcome != Failed })
	for _, m := range p.members {
		// An unchanged Secret holds the source's values, unless we ignore it.
		wanted := m.Action != Unchanged && (m.Outcome != Failed || groupKind(m.id) == kindSecret) || m.createOnly && groupKind(m.id) == kindSecret
		if wanted && m.live != nil && m.readable.Plural != "" && (m.before == nil || m.createOnly) {
			refs = append(refs, m.readable.Ref(m.id.Namespace, m.id.Name))
		}
	}
	seen, err := r.lookUpWhole(ctx, refs)
	if err != nil {
		return err
	}
	live := objectsIn(seen)
	for _, m := range filter(p.members, func(m *member) bool { return m.before != nil && !m.createOnly }) {
		live[m.id] = m.before
	}
	r.learn(p, live)

	for _, x := range p.removals {
		if x.Action == Remove {
			x.overwrites = overwritten(content(seen[x.id].object), nil)
			if x.Diff, err = r.diff(x.id, withoutMarks(content(seen[x.id].object)), nil); err != nil {
				return err
			}
		}
	}
	return each(ctx, changing, func(m *member) (err error) {
		if m.before == nil && m.Action != Create {
			m.before = seen[m.id].object
		}
		before, after := content(m.before), content(m.after)
		if m.after == nil {
			// The server has not said what it would make of the source, so only
			// what we applied before can be compared with it.
			raw, _ := json.Marshal(m.body) // it was decoded from JSON
			if after, err = object.Decode(raw); err != nil {
				return err
			}
			if m.before != nil && r.marked(m.id, kube.MetaOf(m.before)) {
				fields.KeepOurs(kube.MetaOf(m.before), before)
			}
		}
		if before == nil {
			after = withoutMarks(after)
		}
		m.overwrites = overwritten(before, after)
		m.Diff, err = r.diff(m.id, before, after)
		m.before, m.after = nil, nil
		return err
	})
}

func (r *run) diff(id object.ID, before, after map[string]any) (string, error) {
	return diff.Unified(&r.masker, id, diff.Side{Label: "live", Object: before}, diff.Side{Label: "planned", Object: after})
}

// withoutMarks removes, in place, the labels and annotations that we put on every member.
func withoutMarks(obj map[string]any) map[string]any {
	metadata := object.Field[map[string]any](obj, "metadata")
	for _, section := range []string{"labels", "annotations"} {
		rest := maps.Clone(object.Field[map[string]any](metadata, section))
		for _, key := range []string{labelPartOf, annotationInventory, annotationResourceID, annotationSource} {
			delete(rest, key)
		}
		if delete(metadata, section); len(rest) > 0 {
			metadata[section] = rest
		}
	}
	return obj
}

// metadataOnly returns an object that has only the given labels and annotations.
func metadataOnly(meta *metav1.ObjectMeta) *unstructured.Unstructured {
	var obj unstructured.Unstructured
	obj.SetLabels(meta.Labels)
	obj.SetAnnotations(meta.Annotations)
	return &obj
}
