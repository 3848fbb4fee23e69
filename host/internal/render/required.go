package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// runRequired runs the validators of the policy, which no step of the manifest can come after. They have
// the policy's files and plugins, and the cluster's name as it was given, not as the change states it.
func (r *run) runRequired(ctx context.Context) error {
	if !r.Trust.RequiresValidators() {
		return nil
	}
	input, err := asApplied(r.result.All())
	if err != nil {
		return err
	}
	request := r.Request
	request.Source, request.Pipeline, request.Input, request.Trust = r.Trust.required, r.Trust.policy.Required, input, r.Trust.forValidators()
	request.Pipeline.Namespace, request.Pipeline.ApplySet, request.Follow = r.Pipeline.Namespace, r.Pipeline.ApplySet, nil
	validators := r.runtime.newRun(request, r.secrets)
	validators.live, validators.trace, validators.result.Destination = r.live, nil, r.result.Destination
	validators.required = &abi.Required{Namespace: cmp.Or(r.Facts.Namespace, r.Pipeline.Namespace)}
	err = validators.runPipeline(ctx)
	for _, finding := range validators.result.Findings {
		finding.Step = "the policy's " + finding.Step
		r.result.Findings = append(r.result.Findings, finding)
	}
	if r.result.Logs = append(r.result.Logs, validators.result.Logs...); err != nil {
		return fmt.Errorf("the policy's %w", err)
	}
	return nil
}

// asApplied leaves out the nulls, which set nothing, and refuses an object whose fields are not yet known.
func asApplied(objects []object.Object) ([]object.Object, error) {
	objects = slices.Clone(objects)
	for i, obj := range objects {
		if _, annotations, _ := obj.Metadata(); annotations[object.SubstitutionsKey] != "" { // metadata that does not parse has no annotations
			return nil, problem.New("the policy's validators cannot check %s, since %s changes it afterwards", obj.ID(), object.SubstitutionsKey).Hint("write the value in the source")
		} else if bytes.Contains(obj.JSON, []byte("null")) {
			fields, _ := object.Decode(obj.JSON) // an Object holds valid JSON
			objects[i].JSON, _ = json.Marshal(withoutNulls(fields))
		}
	}
	return objects, nil
}

func withoutNulls(node any) any {
	switch node := node.(type) {
	case map[string]any:
		maps.DeleteFunc(node, func(_ string, value any) bool { return value == nil })
		for key, value := range node {
			node[key] = withoutNulls(value)
		}
	case []any:
		node = slices.DeleteFunc(node, func(item any) bool { return item == nil })
		for i, item := range node {
			node[i] = withoutNulls(item)
		}
		return node
	}
	return node
}
