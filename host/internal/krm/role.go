package krm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// inferRole returns the items of the package, after a plugin has run that was given no role. What a
// transformer leaves out is removed, so a plugin counts as one only if it has shown that it is.
func (x *exchange) inferRole(ctx context.Context, outcome pipeline.Outcome) ([]resource.Item, error) {
	job, made := x.task.job, outcome.Items
	tracked := slices.ContainsFunc(made, func(item resource.Item) bool { return item.PassedOn })
	switch {
	case !tracked && job.IgnoresInput(ctx, outcome.Objects()):
		if len(made) == 0 && len(job.Input) > 0 {
			job.Notify(x.task.name + " returned no objects, so the package's stay; the role transform would remove them")
		}
		return x.withInput(made), nil
	case slices.ContainsFunc(made, func(item resource.Item) bool { return item.Input >= 0 }), anyRenamed(job.Input, outcome.Objects()):
		x.mark = ""
		return made, nil
	}
	return nil, fmt.Errorf("%s read the package's objects and returned none of them, and no role says whether they stay\n"+
		"hint: to keep them, have it return them too; to replace them, give it the role transform", x.task.name)
}

// anyRenamed reports whether an object that was made differs from one of the input in its metadata alone.
func anyRenamed(input, made []resource.Object) bool {
	body := func(object resource.Object) string {
		var fields map[string]any
		_ = json.Unmarshal(object.JSON, &fields) // an Object holds valid JSON
		delete(fields, "metadata")
		sorted, _ := json.Marshal(fields)
		return string(sorted)
	}
	given := map[string]bool{}
	for _, object := range input {
		given[body(object)] = true
	}
	return slices.ContainsFunc(made, func(object resource.Object) bool { return given[body(object)] })
}

// withInput adds the input to what a generator made, but for the objects that it made anew.
func (x *exchange) withInput(made []resource.Item) []resource.Item {
	if len(x.given)+len(x.earlier) == 0 {
		x.mark = ""
	}
	replaced := map[int]bool{}
	for _, item := range made {
		replaced[item.Input] = true
	}
	for i, object := range x.task.job.Input {
		if !replaced[i] {
			made = append(made, resource.Item{Object: object, Input: i})
		}
	}
	return made
}
