package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"

	"github.com/aymanbagabas/go-udiff"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/fields"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/secret"
)

// learn masks the values of a live Secret from here on. They may be older than
// those of the source, and still be in use elsewhere.
func (r *run) learn(live *unstructured.Unstructured) {
	if live != nil && live.GroupVersionKind().GroupKind() == kindSecret {
		raw, _ := json.Marshal(live.Object) // it was decoded from JSON
		r.masker.Learn(resource.Object{APIVersion: live.GetAPIVersion(), Kind: live.GetKind(), JSON: raw})
	}
}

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
	for _, s := range seen {
		r.learn(s.object)
	}

	for _, x := range p.removals {
		if x.Action == Remove {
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
			if err := decodeExact(raw, &after); err != nil {
				return err
			}
			if m.before != nil && r.marked(m.id, kube.MetaOf(m.before)) {
				fields.KeepOurs(kube.MetaOf(m.before), before)
			}
		}
		if before == nil {
			after = withoutMarks(after)
		}
		m.Diff, err = r.diff(m.id, before, after)
		m.before, m.after = nil, nil
		return err
	})
}

// diff returns a unified diff, in which Secrets and their values are hidden.
func (r *run) diff(id resource.ID, before, after map[string]any) (string, error) {
	sides := [2]string{}
	for i, side := range []struct {
		object, other map[string]any
		name          string
	}{{before, after, "before"}, {after, before, "after"}} {
		if side.object == nil {
			continue
		}
		h := hider{masker: &r.masker, changed: " (" + side.name + ")", isSecret: groupKind(id) == kindSecret}
		raw, err := json.Marshal(h.object(side.object, side.other))
		if err == nil {
			raw, err = resource.AppendYAML(nil, raw)
		}
		if err != nil {
			return "", err
		}
		sides[i] = string(raw)
	}
	return udiff.Unified("live "+id.String(), "planned "+id.String(), sides[0], sides[1]), nil
}

// hider masks one side of a diff. It works on values, before YAML can fold or
// escape them, and keeps a change visible where masking would erase it.
type hider struct {
	masker   *secret.Masker
	changed  string
	isSecret bool
}

func (h hider) object(object, other map[string]any) map[string]any {
	hidden := h.node(object, other).(map[string]any)
	hide := func(key string, path ...string) {
		value, counterpart := field[any](object, append(path, key)...), field[any](other, append(path, key)...)
		text := secret.Placeholder
		if counterpart != nil && !reflect.DeepEqual(value, counterpart) {
			text += h.changed
		}
		if value != nil {
			field[map[string]any](hidden, path...)[key] = text
		}
	}
	// It repeats a whole earlier manifest, which may hold any old value.
	hide(keyLastApplied, "metadata", "annotations")
	if h.isSecret {
		data := map[string]any{}
		hidden["data"] = data
		for key := range field[map[string]any](object, "data") {
			hide(key, "data")
		}
		if len(data) == 0 {
			delete(hidden, "data")
		}
	}
	return hidden
}

func (h hider) node(node, other any) any {
	switch node := node.(type) {
	case map[string]any:
		hidden := make(map[string]any, len(node))
		for key, value := range node {
			hidden[key] = h.node(value, field[any](other, key))
		}
		return hidden
	case []any:
		others, _ := other.([]any)
		hidden := make([]any, len(node))
		for i, item := range node {
			hidden[i] = h.node(item, counterpart(item, i, others))
		}
		return hidden
	case string, int64, json.Number:
		text, otherText := fmt.Sprint(node), fmt.Sprint(other)
		switch masked := h.masker.Mask(text); {
		case masked == text:
		case otherText != text && h.masker.Mask(otherText) == masked:
			return masked + h.changed
		default:
			return masked
		}
	}
	return node
}

// counterpart returns the item on the other side with the same name or, where
// items have no names, at the same index.
func counterpart(item any, index int, others []any) any {
	if name := field[string](item, "name"); name != "" {
		for _, other := range others {
			if field[string](other, "name") == name {
				return other
			}
		}
	} else if index < len(others) {
		return others[index]
	}
	return nil
}

// withoutMarks drops what every member has, from an object that is shown whole.
func withoutMarks(object map[string]any) map[string]any {
	metadata := field[map[string]any](object, "metadata")
	for _, section := range []string{"labels", "annotations"} {
		rest := maps.Clone(field[map[string]any](metadata, section))
		for _, key := range []string{labelPartOf, annotationInventory, annotationResourceID, annotationSource} {
			delete(rest, key)
		}
		if delete(metadata, section); len(rest) > 0 {
			metadata[section] = rest
		}
	}
	return object
}

// metadataOnly returns an object that has only the given labels and annotations.
func metadataOnly(meta *metav1.ObjectMeta) *unstructured.Unstructured {
	var object unstructured.Unstructured
	object.SetLabels(meta.Labels)
	object.SetAnnotations(meta.Annotations)
	return &object
}
