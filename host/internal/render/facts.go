package render

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func (c *call) fact(ctx context.Context, name string) (_ []byte, err error) {
	what := "cannot learn the fact " + strconv.Quote(name)
	var value any
	switch r := c.run; {
	case name == abi.FactRequired:
		value = r.required
	case !slices.Contains(manifest.Facts, name):
		return wire.Refuse(abi.CodeUnsupported, what+": this host has no such fact"), nil
	case !slices.Contains(c.step.Facts, name):
		return c.refuse(abi.CodeDenied, what, grantHint("facts", c.step.Facts, name))
	case name == abi.FactVars:
		value = r.Pipeline.Vars
	case name == abi.FactClusterName && r.clusterName() == "":
		err = problem.New("the cluster has no name").Hint("set cluster in the pipeline, or %+v", problem.ClusterName)
	case name == abi.FactClusterName:
		value, c.seen.clusterName = r.clusterName(), true
	case name == abi.FactNode && r.Facts.Node == nil:
		err = problem.New("this command renders for no node").Hint("use `bulkhead node plan`")
	case name == abi.FactNode:
		value = r.Facts.Node
	case r.Facts.Namespaces == nil:
		err = problem.New("this command asks no cluster").Hint("use diff or apply, or pass --namespaces with the output of `kubectl get namespaces -o yaml`")
	default:
		c.timer.Without(func() { value, err = r.namespaces(ctx) })
	}
	if err != nil {
		return c.refuse(abi.CodeUnavailable, what, err)
	}
	return json.Marshal(map[string]any{"value": value})
}

func (r *run) clusterName() string { return cmp.Or(r.Facts.ClusterName, r.Pipeline.Cluster) }

// live is what a render learns once, so that all steps see the same.
type live struct {
	seed *Seed

	connecting sync.Once
	set        Set
	setErr     error

	listing sync.Once
	labels  map[string]map[string]string
	listErr error
}

func (r *run) namespaces(ctx context.Context) (map[string]map[string]string, error) {
	r.live.listing.Do(func() { r.live.labels, r.live.listErr = r.Facts.Namespaces(ctx, r.result.Destination) })
	return r.live.labels, r.live.listErr
}
