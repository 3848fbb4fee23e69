package cluster

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// checkValues refuses to adopt an object without --adopt if the apply would change any of its values. Adding a
// field is allowed.
func (m *member) checkValues(before, after *unstructured.Unstructured) error {
	changed := changedFields("", withoutMarks(content(before)), withoutMarks(content(after)))
	if len(changed) == 0 {
		m.valuesChecked = before.GetResourceVersion()
		return nil
	}
	return problem.New("it exists and nobody owns it, and this would change its %s", someOf(changed)).
		Hint("to overwrite that, %+v", problem.Adopt).CommandHint("`bulkhead diff --adopt` shows how it changes")
}

// checkValuesAgain is for an object that the plan could not check, or that has changed since.
func (r *run) checkValuesAgain(ctx context.Context, m *member) error {
	if !m.keepsValues || m.valuesChecked == m.live.ResourceVersion {
		return nil
	}
	before, err := r.client.Get(ctx, m.ref())
	if err != nil || before == nil {
		return err
	}
	after, err := r.client.ApplyWhole(ctx, m.ref(), m.request("", m.leavesReplicas()), r.dryRun())
	if err != nil {
		return err
	}
	return m.checkValues(before, after)
}

// changedFields returns the paths of the values in before that are missing or different in after.
func changedFields(path string, before, after any) (changed []string) {
	switch before := before.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(before)) {
			changed = append(changed, changedFields(strings.TrimPrefix(path+"."+key, "."), before[key], object.Field[any](after, key))...)
		}
	case []any:
		// A list of maps may gain items. A list of scalars, such as args, is compared as a whole.
		items, _ := after.([]any)
		for _, item := range before {
			_, isMap := item.(map[string]any)
			if !isMap && !reflect.DeepEqual(before, items) || isMap && !slices.ContainsFunc(items, func(other any) bool { return changedFields("", item, other) == nil }) {
				return []string{path}
			}
		}
	default:
		if before != after {
			return []string{path}
		}
	}
	return changed
}
