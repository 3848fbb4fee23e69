package host

import (
	"context"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/apply"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
)

// DeleteOptions adjust [Cluster.Delete].
type DeleteOptions struct {
	// Orphan lets the objects go: they stay, without the set's metadata.
	Orphan bool

	// DryRun reports what would be done, and writes nothing.
	DryRun bool

	// Wait waits until the deleted objects are gone.
	Wait bool

	// AllowDeletes, if set, is the most objects that may be deleted.
	AllowDeletes *int

	// Timeout and Events are as in [ApplyOptions].
	Timeout time.Duration
	Events  func(Event)
}

// Delete removes a set: its objects, under the same rule as a prune, and then
// its parent. Objects that the rule spares are let go. If any cannot be deleted,
// the set remains, holding those. It is an error if there is no such set.
func (c *Cluster) Delete(ctx context.Context, set Set, options DeleteOptions) (*Report, error) {
	report, err := apply.Delete(ctx, c.client, inventory.Set(set), apply.DeleteOptions{
		Orphan: options.Orphan, DryRun: options.DryRun, Wait: options.Wait,
		AllowDeletes: options.AllowDeletes, Timeout: options.Timeout, Events: relayEvents(options.Events),
	})
	return newReport(report), err
}
