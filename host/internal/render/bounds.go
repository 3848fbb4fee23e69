package render

import (
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

func raiseOutput(err error) error {
	return problem.Limit.New("%w", err).Hint("raise it with %s", problem.PluginOutput)
}

func (r *run) listLimit() size.Bytes {
	return r.Trust.limitsOver(sandbox.Limits{}).Output
}

// valueLimit allows a value for every 32 bytes, which is more than manifests have at that size.
func (r *run) valueLimit() int { return max(int(r.listLimit()/32), 100_000) }

// checkValues refuses a tenant's text that has too many values, before it is parsed.
func (r *run) checkValues(data []byte) error {
	if r.Trust.tenant == "" {
		return nil
	} else if err := object.CheckValues(data, r.valueLimit()); err != nil {
		return raiseOutput(err)
	}
	return nil
}

// tally adds up a tenant's objects.
type tally struct {
	bytes  size.Bytes
	values int
}

func (t *tally) add(r *run, objects []object.Object) error {
	if r.Trust.tenant == "" {
		return nil
	}
	for _, obj := range objects {
		t.bytes, t.values = t.bytes+size.Bytes(len(obj.JSON)), t.values+object.Values(obj.JSON)
	}
	if t.bytes > r.listLimit() {
		return raiseOutput(fmt.Errorf("the objects pass the output limit of %s", r.listLimit()))
	} else if t.values > r.valueLimit() {
		return raiseOutput(fmt.Errorf("the objects have more than the limit of %d values", r.valueLimit()))
	}
	return nil
}
