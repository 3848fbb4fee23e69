package host

import (
	"context"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/apply"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// ApplyOptions adjust [Cluster.Plan] and [Cluster.Apply]. The zero value is what
// `bulkhead apply` does with no flags: it validates, prunes, and keeps every guard.
type ApplyOptions struct {
	// Adopt takes over objects that another set or tool manages, and those that nobody
	// manages but whose values would change.
	Adopt bool

	// Force deletes and recreates an object whose change is immutable, once the
	// server has accepted the replacement in a dry run.
	Force bool

	// NoPrune leaves what has left the rendering, for a later run to prune.
	NoPrune bool

	// NoValidate skips the dry run that comes before the first write.
	NoValidate bool

	// PruneFirst prunes before the apply what would block it, such as a Service whose
	// port another one needs, or an Ingress whose host another one does.
	PruneFirst bool

	// Wait waits until every object is healthy, and prunes only then.
	Wait bool

	// Diff fills in [Change.Diff].
	Diff bool

	// AllowDeletes, if set, is the most objects that may be pruned. It replaces the guards
	// against a prune that destroys data, or that looks like an accident.
	AllowDeletes *int

	// Only, if set, chooses the objects to apply. Such a run never prunes, and the
	// set's record keeps all that it had.
	Only func(Object) bool

	// After, for [Cluster.Plan], are objects that other sets will have created or
	// changed by the time of the apply, each with its namespace. What the server
	// cannot check until then is reported in [Change.Unchecked], and is no error.
	After []Object

	// Timeout bounds each wait: for the set's Lease, a dependency, a webhook,
	// or health. The default is five minutes.
	Timeout time.Duration

	// Events, if set, is told how the run goes. It is never called twice at once.
	Events func(Event)
}

// Plan reports what [Cluster.Apply] would do, and writes nothing. Where Apply
// would refuse, Plan returns the same error, and the report as well if it got
// as far as one.
func (c *Cluster) Plan(ctx context.Context, set Set, rendering *Rendering, options ApplyOptions) (*Report, error) {
	if err := c.accepts(rendering); err != nil {
		return nil, err
	}
	report, err := apply.Plan(ctx, c.client, inventory.Set(set), resources(rendering.Objects), options.internal(rendering))
	return newReport(report), err
}

// Apply makes the cluster hold the rendering's objects as a set, and prunes the
// members that the rendering no longer has. The rendering's own ApplySet,
// Namespace and Context are for the caller to honour, and so is the context of a destination.
//
// Beside an error, the report says what was done; it is nil if the run ended
// before it had a plan. Cancelling the context stops the run within seconds.
// However a run ends, the next one finishes its work and leaves no orphan.
func (c *Cluster) Apply(ctx context.Context, set Set, rendering *Rendering, options ApplyOptions) (*Report, error) {
	if err := c.accepts(rendering); err != nil {
		return nil, err
	}
	report, err := apply.Apply(ctx, c.client, inventory.Set(set), resources(rendering.Objects), options.internal(rendering))
	return newReport(report), err
}

// accepts refuses a rendering that is wrong, or is for another server.
func (c *Cluster) accepts(rendering *Rendering) error {
	for _, to := range rendering.Destinations {
		if to.Context = ""; !kube.Fits(to, c.server, "") {
			return fmt.Errorf("the source is only for %s, and this is %s\nhint: connect to that server", kube.Describe(to), kube.Describe(abi.Destination{Server: c.server}))
		}
	}
	if rendering.ciphertext != nil {
		return fmt.Errorf("%w\nhint: %s", rendering.ciphertext, apply.DecryptHint)
	}
	return nil
}

func resources(public []Object) []resource.Object {
	objects := make([]resource.Object, len(public))
	for i, object := range public {
		objects[i] = resource.Object(object)
	}
	return objects
}

func (o ApplyOptions) internal(rendering *Rendering) apply.Options {
	options := apply.Options{
		Target: rendering.Target, Revision: rendering.Revision, Secrets: rendering.secrets, After: resources(o.After),
		Adopt: o.Adopt, Force: o.Force, NoPrune: o.NoPrune || rendering.noPrune, NoValidate: o.NoValidate, PruneFirst: o.PruneFirst,
		Wait: o.Wait, Diff: o.Diff, AllowDeletes: o.AllowDeletes, Timeout: o.Timeout, Events: relayEvents(o.Events),
	}
	options.Source = rendering.source
	options.Source.Origin = rendering.Origin
	if o.Only != nil {
		options.Only = func(object resource.Object) bool { return o.Only(Object(object)) }
	}
	return options
}
