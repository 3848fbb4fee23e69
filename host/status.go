package host

import (
	"context"

	"github.com/bulkhead/bulkhead/host/internal/apply"
	"github.com/bulkhead/bulkhead/host/internal/inventory"
)

// Status describes a set as it is in the cluster.
type Status struct {
	// Targets are those that the objects came from: one, unless a second was
	// applied over the first without a prune.
	Targets []string `json:"targets"`

	// Revision is that of the last apply that succeeded, unless it is also the unfinished one. It ends
	// in "-dirty" if the work tree had changes.
	Revision string `json:"revision,omitempty"`

	// Unfinished is the revision of a later apply, which has failed or is under way.
	Unfinished string `json:"unfinished,omitempty"`

	// LeaseHolder names the run that has the set's Lease, if any has.
	LeaseHolder string `json:"leaseHolder,omitempty"`

	// Objects are sorted by group, kind, namespace and name.
	Objects []ObjectStatus `json:"objects"`
}

// ObjectStatus describes one object of a set.
type ObjectStatus struct {
	ObjectRef
	Source string `json:"source,omitempty"`
	Health Health `json:"health"`

	// Drift compares the object with what was last applied. It is "none";
	// "drifted" if someone changed or removed a field that was applied;
	// "deleted"; "disowned" if it is no longer the set's; "unfinished" if a run
	// set out to change it and has not finished; "ignored" if a mark stops its
	// updates; "stray" if the inventory lacks it; or "unknown" if it could not be read.
	Drift string `json:"drift"`
}

// Health says whether an object has become what it was asked to be.
type Health struct {
	// State is "healthy", "progressing", "failed", "terminating", "missing" or
	// "unknown".
	State string `json:"state"`

	// Reason explains any state but "healthy", and that one if it is not the obvious.
	Reason string `json:"reason,omitempty"`
}

// Status reads the health and drift of a set's objects. It needs no rendering,
// and no right but to read. It is an error if there is no such set.
func (c *Cluster) Status(ctx context.Context, set Set) (*Status, error) {
	found, err := apply.Status(ctx, c.client, inventory.Set(set))
	if err != nil {
		return nil, err
	}
	status := &Status{
		Targets: append([]string{}, found.Targets...), Revision: found.Revision, Unfinished: found.Unfinished, LeaseHolder: found.Holder,
		Objects: make([]ObjectStatus, len(found.Objects)),
	}
	for i, o := range found.Objects {
		status.Objects[i] = ObjectStatus{
			ObjectRef: objectRef(o.APIVersion, o.ID), Source: o.Source,
			Health: Health{string(o.Health.State), o.Health.Reason}, Drift: string(o.Drift),
		}
	}
	return status, nil
}
