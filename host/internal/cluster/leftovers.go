package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// A leftover is a field that the source does not have, and that conflicts with a field that it has. It comes
// from a default, a hot fix or an earlier owner. An apply cannot remove it, so the server refuses the merge
// for ever. We then make the merge ourselves, less the leftovers, and send it as a patch. Dry runs find the
// fewest fields that must go.

// maxTrials bounds those dry runs, for one object.
const maxTrials = 64

// repair is a patch that removes leftovers.
type repair struct {
	before, merged map[string]any
	leftovers      []fields.Place
	result         *unstructured.Unstructured // of the dry run
	trials         int
}

// mayHaveLeftovers reports whether the server's own validation has refused a merge.
func mayHaveLeftovers(err error) bool {
	return apierrors.IsInvalid(err) && !byAdmission(err) && immutableFields(err) == nil
}

// emptiesAField reports whether an apply would store a null in a custom resource.
func (m *member) emptiesAField() bool {
	return strings.Contains(m.id.Group, ".") && fields.Emptied(m.live, m.body)
}

// withServersNumbers returns a copy of a body whose numbers have the types that a live object's have.
func withServersNumbers(body map[string]any) (copied map[string]any, _ error) {
	raw, _ := json.Marshal(body) // it was decoded from JSON
	err := kjson.Unmarshal(raw, &copied)
	return copied, err
}

// findRepair returns nil if no removal of undeclared fields makes the server accept the member.
func (r *run) findRepair(ctx context.Context, m *member, live *unstructured.Unstructured) *repair {
	wanted, err := withServersNumbers(m.request("", m.leavesReplicas()))
	if err != nil {
		return nil
	}
	if replicas, found, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); found && m.leavesReplicas() {
		_ = unstructured.SetNestedField(wanted, replicas, "spec", "replicas") // or else the server refuses its spec
	}
	merged, undeclared := fields.Merge(kube.MetaOf(live), live.Object, wanted)
	undeclared = filter(undeclared, func(at fields.Place) bool { return at[0] != "metadata" && at[0] != "status" })
	slices.SortFunc(undeclared, func(a, b fields.Place) int { return strings.Compare(spell(a), spell(b)) })

	fix := &repair{before: live.Object, merged: merged}
	refusal := r.try(ctx, m, fix, nil)
	if refusal == nil {
		return fix
	} else if !mayHaveLeftovers(refusal) {
		return nil
	}
	// The search widens from the fields that the server names.
	var suspects []fields.Place
	for reach := 0; fix.result == nil; reach++ {
		wider := filter(undeclared, func(at fields.Place) bool { return distance(at, refusal) <= reach })
		if len(wider) > len(suspects) {
			_ = r.try(ctx, m, fix, wider) // it sets the result
		}
		if suspects = wider; len(suspects) == len(undeclared) && fix.result == nil {
			return nil
		}
	}
	if r.narrow(ctx, m, fix); fix.trials > maxTrials {
		return nil
	}
	return fix
}

// narrow shrinks the repair: it keeps each leftover, and then each part of one, that the server accepts.
func (r *run) narrow(ctx context.Context, m *member, fix *repair) {
	but := func(spared fields.Place, parts ...fields.Place) []fields.Place {
		return append(filter(fix.leftovers, func(at fields.Place) bool { return !slices.Equal(at, spared) }), parts...)
	}
	for queue := fix.leftovers; len(queue) > 0 && fix.trials <= maxTrials; queue = queue[1:] {
		at := queue[0]
		if len(fix.leftovers) > 1 && r.try(ctx, m, fix, but(at)) == nil {
			continue
		}
		if parts := partsOf(fix.merged, at); len(parts) > 0 && r.try(ctx, m, fix, but(at, parts...)) == nil {
			queue = slices.Concat(queue, parts)
		}
	}
}

// partsOf returns the parts of a value that could be removed instead of all of it. For a list item, such as a
// container, these are only the items of its own lists, since nobody wants it without its other fields.
func partsOf(root map[string]any, at fields.Place) (parts []fields.Place) {
	inner, _ := valueAt(root, at).(map[string]any)
	_, isItem := at[len(at)-1].(int)
	for _, key := range slices.Sorted(maps.Keys(inner)) {
		place := append(slices.Clip(at), key)
		if !isItem && len(inner) > 1 {
			parts = append(parts, place)
		}
		for i, item := range object.Field[[]any](inner, key) {
			if _, isMap := item.(map[string]any); isItem && isMap {
				parts = append(parts, append(slices.Clip(place), i))
			}
		}
	}
	return parts
}

// try makes a dry run without some fields. If the server accepts that, they are the repair's leftovers.
func (r *run) try(ctx context.Context, m *member, fix *repair, leftovers []fields.Place) error {
	fix.trials++
	result, err := r.client.WithWarnings(nil).Patch(ctx, m.ref(), fix.patch(leftovers, ""), r.dryRun())
	if err == nil {
		fix.leftovers, fix.result = leftovers, result
	} else if !apierrors.IsInvalid(err) { // the trial proves nothing, so a field might go for no reason
		fix.trials += maxTrials
	}
	return err
}

func (fix *repair) patch(leftovers []fields.Place, resourceVersion string) []byte {
	after := without(fix.merged, nil, leftovers).(map[string]any)
	// All three are JSON's own values.
	before := &unstructured.Unstructured{Object: copyOf(fix.before)}
	if resourceVersion != "" { // so that the patch has it, as a precondition
		before.SetResourceVersion("")
	}
	from, _ := json.Marshal(before.Object)
	to, _ := json.Marshal(after)
	patch, _ := jsonpatch.CreateMergePatch(from, to)
	return patch
}

// without returns a copy of a node that lacks some places.
func without(node any, at fields.Place, places []fields.Place) any {
	stays := func(step any) (fields.Place, bool) {
		inner := append(slices.Clip(at), step)
		return inner, !slices.ContainsFunc(places, func(place fields.Place) bool { return slices.Equal(place, inner) })
	}
	switch node := node.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, value := range node {
			if inner, ok := stays(key); ok {
				kept[key] = without(value, inner, places)
			}
		}
		return kept
	case []any:
		kept := []any{}
		for i, item := range node {
			if inner, ok := stays(i); ok {
				kept = append(kept, without(item, inner, places))
			}
		}
		return kept
	}
	return node
}

func valueAt(node any, at fields.Place) any {
	for _, step := range at {
		if index, isItem := step.(int); isItem {
			node = node.([]any)[index]
		} else {
			node = node.(map[string]any)[step.(string)]
		}
	}
	return node
}

// spell writes a place as the server does.
func spell(at fields.Place) (path string) {
	for _, step := range at {
		if index, isItem := step.(int); isItem {
			path += fmt.Sprintf("[%d]", index)
		} else {
			path += fmt.Sprint(".", step)
		}
	}
	return strings.TrimPrefix(path, ".")
}

// distance says how many levels above the nearest field of a refusal a place branches off.
func distance(at fields.Place, refusal error) int {
	status, _ := errors.AsType[*apierrors.StatusError](refusal)
	nearest := 100 // for a refusal that names no field
	for _, cause := range cmp.Or(status.ErrStatus.Details, &metav1.StatusDetails{}).Causes {
		steps := strings.FieldsFunc(cause.Field, func(r rune) bool { return strings.ContainsRune(".[]", r) })
		shared := 0
		for shared < min(len(steps), len(at)) && steps[shared] == fmt.Sprint(at[shared]) {
			shared++
		}
		nearest = min(nearest, len(steps)-shared)
	}
	return nearest
}

// note says what the repair removes, or returns "".
func (fix *repair) note() string {
	if len(fix.leftovers) == 0 {
		return ""
	}
	names := make([]string, len(fix.leftovers))
	for i, at := range fix.leftovers {
		names[i] = spell(at)
	}
	return "without " + strings.Join(names, ", ") + ", which the source's fields exclude"
}

// mend sends the repair that a member needs. It returns the refusal if there is none.
func (r *run) mend(ctx context.Context, m *member, refusal error) error {
	live, err := r.client.Get(ctx, m.ref())
	if err != nil {
		return err
	} else if live == nil || live.GetUID() != m.live.UID || r.rival(m.id, kube.MetaOf(live)) != r.rival(m.id, m.live) {
		return errChanged
	}
	fix := r.findRepair(ctx, m, live)
	if fix == nil {
		return refusal
	}
	result, err := r.client.Patch(ctx, m.ref(), fix.patch(fix.leftovers, live.GetResourceVersion()), kube.WriteOptions{Strict: !r.opts.NoValidate})
	if err == nil {
		m.live, m.Note = kube.MetaOf(result), cmp.Or(fix.note(), m.Note)
	}
	return err
}

var errChanged = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("it has changed hands"))
