package pipeline

import (
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/size"
)

const raiseOutput = "\nhint: raise it with --plugin-output"

func (j *Job) listLimit() size.Bytes {
	return j.Limits.Or(sandbox.DefaultLimits).AtMost(j.Ceiling).Output
}

// valueLimit allows a value for every 32 bytes, which is more than manifests have at that size.
func (j *Job) valueLimit() int { return max(int(j.listLimit()/32), 100_000) }

// checkValues refuses a tenant's text before it is parsed.
func (j *Job) checkValues(data []byte) error {
	if j.Tenant == "" {
		return nil
	} else if err := resource.CheckValues(data, j.valueLimit()); err != nil {
		return fmt.Errorf("%w%s", err, raiseOutput)
	}
	return nil
}

// tally adds up a tenant's objects.
type tally struct {
	bytes  size.Bytes
	values int
}

func (t *tally) add(j *Job, objects []resource.Object) error {
	if j.Tenant == "" {
		return nil
	}
	for _, object := range objects {
		t.bytes, t.values = t.bytes+size.Bytes(len(object.JSON)), t.values+resource.Values(object.JSON)
	}
	if t.bytes > j.listLimit() {
		return fmt.Errorf("the objects pass the output limit of %s%s", j.listLimit(), raiseOutput)
	} else if t.values > j.valueLimit() {
		return fmt.Errorf("the objects have more than the limit of %d values%s", j.valueLimit(), raiseOutput)
	}
	return nil
}
