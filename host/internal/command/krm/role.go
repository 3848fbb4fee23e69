package krm

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// inferRole returns the items of the package, after a plugin has run that was given no role. What a
// transformer leaves out is removed, so a plugin counts as a transformer only if its output shows that it is one.
func (x *exchange) inferRole(ctx context.Context, outcome render.Result) ([]object.Item, error) {
	request, made := x.task.request, outcome.Items
	tracked := slices.ContainsFunc(made, func(item object.Item) bool { return item.PassedOn })
	switch {
	case !tracked && x.task.ignoresInput(ctx, outcome.Objects()):
		if len(made) == 0 && len(request.Input) > 0 {
			request.Notify(x.task.name + " returned no objects, so the package keeps its objects; to remove them, give the step the role transform")
		}
		return x.withInput(made), nil
	case slices.ContainsFunc(made, func(item object.Item) bool { return item.Input >= 0 }), anyRenamed(request.Input, outcome.Objects()):
		x.mark = ""
		return made, nil
	}
	return nil, problem.New("%s read the package's objects and returned none of them, and no role says whether they stay", x.task.name).
		Hint("to keep them, have it return them too; to replace them, give it the role transform")
}

// ignoresInput reports whether the plugin makes the same objects from no input.
func (t *task) ignoresInput(ctx context.Context, made []object.Object) bool {
	if len(t.request.Input) == 0 {
		return true
	}
	request := t.request
	request.Input, request.Purpose, request.Notify = nil, render.Compare, nil
	other, err := t.runtime.Render(ctx, request)
	return err == nil && slices.EqualFunc(made, other.Objects(), func(a, b object.Object) bool { return bytes.Equal(a.JSON, b.JSON) })
}

// anyRenamed reports whether an object that was made differs from one of the input in its metadata alone.
func anyRenamed(input, made []object.Object) bool {
	body := func(obj object.Object) string {
		var fields map[string]any
		_ = json.Unmarshal(obj.JSON, &fields) // an Object holds valid JSON
		delete(fields, "metadata")
		sorted, _ := json.Marshal(fields)
		return string(sorted)
	}
	given := map[string]bool{}
	for _, obj := range input {
		given[body(obj)] = true
	}
	return slices.ContainsFunc(made, func(obj object.Object) bool { return given[body(obj)] })
}

// withInput adds the input to what a generator made, except for the objects that it replaced.
func (x *exchange) withInput(made []object.Item) []object.Item {
	if len(x.given)+len(x.earlier) == 0 {
		x.mark = ""
	}
	replaced := map[int]bool{}
	for _, item := range made {
		replaced[item.Input] = true
	}
	for i, obj := range x.task.request.Input {
		if !replaced[i] {
			made = append(made, object.Item{Object: obj, Input: i})
		}
	}
	return made
}
