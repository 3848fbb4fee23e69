package pipeline

import (
	"bytes"
	"context"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// IgnoresInput reports whether a job that has run, and made the objects, makes the same from no input.
func (j *Job) IgnoresInput(ctx context.Context, objects []resource.Object) bool {
	if len(j.Input) == 0 {
		return true
	}
	other, err := j.again(ctx, nil, nil)
	return err == nil && slices.EqualFunc(objects, other, func(a, b resource.Object) bool { return bytes.Equal(a.JSON, b.JSON) })
}

// again runs the job's steps on another input, or on altered files, and says nothing.
func (j *Job) again(ctx context.Context, input []resource.Object, alter func(name string, contents []byte) []byte) ([]resource.Object, error) {
	other := &Job{
		Project: j.Project, Dir: j.Dir, Pipeline: j.Pipeline, Find: j.find, Limits: j.Limits, Ceiling: j.Ceiling, Inputs: j.Inputs,
		Facts: j.Facts, Policy: j.Policy, Decrypt: j.Decrypt, Tenant: j.Tenant, Keys: j.Keys, Input: input, Engine: j.Engine, NoCache: j.NoCache,
		SkipValidators: true, Notify: func(string) {}, Quiet: true, alter: alter,
	}
	if j.Facts.Namespaces != nil {
		other.Facts.Namespaces = func(ctx context.Context, _ []abi.Destination) (map[string]map[string]string, error) {
			return j.namespaces(ctx)
		}
	}
	outcome, err := other.Run(ctx)
	return outcome.Objects(), err
}
