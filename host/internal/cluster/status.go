package cluster

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/lease"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// Drift says how a live object stands to what was last applied.
type Drift string

// The kinds of drift.
const (
	InSync     Drift = "none"
	Drifted    Drift = "drifted"    // someone changed or removed a field that we set
	Deleted    Drift = "deleted"    // it does not exist
	Disowned   Drift = "disowned"   // it is no longer the set's
	Unfinished Drift = "unfinished" // a run set out to change it, and has not finished
	Stray      Drift = "stray"      // it has the set's marks, and the inventory lacks it
	Untracked  Drift = "ignored"    // its content is not ours
	Unknowable Drift = "unknown"    // it could not be read
)

// SetStatus describes a set as it is in the cluster.
type SetStatus struct {
	Targets    []string
	Revision   string
	Unfinished string // the revision of a later run that has not succeeded
	Holder     string // of the Lease, if any
	Objects    []ObjectStatus
}

// ObjectStatus describes one recorded object.
type ObjectStatus struct {
	ID         object.ID
	APIVersion string
	Source     string
	Health     health.Health
	Drift      Drift
}

// Status reads the health and the drift of a set's objects. It needs no source,
// and sends nothing but reads.
func Status(ctx context.Context, client *kube.Client, set inventory.Set) (*SetStatus, error) {
	r := newRun(client, set, nil, Options{})
	status, err := r.status(ctx)
	return status, r.finalError(err)
}

func (r *run) status(ctx context.Context) (*SetStatus, error) {
	if err := r.set.Check(); err != nil {
		return nil, err
	}
	parent, err := inventory.Load(ctx, r.client, r.set)
	if err != nil {
		return nil, err
	}
	p := &plan{parent: parent, home: namespaceID(r.set.Namespace), discovery: r.client.Discover()}
	p.prepareMasks(&r.masker)
	var strays map[object.ID]bool
	if !parent.Exists() || parent.Restored() || parent.Format == 1 { // which left them out of a rebuilt parent
		strays, err = r.recordStrays(ctx, p)
	}
	if err != nil {
		return nil, err
	} else if !parent.Exists() && len(strays) == 0 {
		return nil, r.noSuchSet()
	}
	recorded, err := r.locate(ctx, p, parent.Entries)
	if err != nil {
		return nil, err
	}
	var refs []kube.Ref
	scalable := map[string]bool{}
	for _, x := range recorded {
		if x.ref.Plural != "" {
			refs = append(refs, x.ref)
		}
		if x.entry.Replicas && x.id.Namespace != "" {
			scalable[x.id.Namespace] = true
		}
	}
	seen, err := r.lookUpWhole(ctx, refs)
	if err != nil {
		return nil, err
	}
	r.learn(p, objectsIn(seen))
	autoscalers, _, err := listIn(ctx, kube.Autoscalers, scalable, r.client.List)
	if err != nil {
		return nil, err
	}
	autoscaled := map[object.ID]bool{}
	for _, autoscaler := range autoscalers {
		autoscaled[scaleTarget(autoscaler.GetNamespace(), autoscaler.Object)] = true
	}

	status := &SetStatus{Targets: parent.Targets, Revision: parent.Revision, Unfinished: parent.Unfinished, Objects: make([]ObjectStatus, len(recorded))}
	if status.Revision == status.Unfinished {
		status.Revision = ""
	}
	status.Holder, _ = lease.Holder(ctx, r.client, r.set.Namespace, r.set.ParentName()) // a reader may lack that right
	at := map[*removal]int{}
	for i, x := range recorded {
		at[x] = i
	}
	return status, each(ctx, recorded, func(x *removal) error {
		obj := ObjectStatus{ID: x.id, APIVersion: x.APIVersion}
		live := seen[x.id].object
		if err := cmp.Or(x.unreadable, seen[x.id].err); err != nil {
			obj.Health, obj.Drift = health.Health{State: health.Unknown, Reason: err.Error()}, Unknowable
		} else {
			obj.Health, obj.Drift = r.healthOf(ctx, x.ref, &x.entry, live, true), r.drift(x.id, x.entry, live, autoscaled[x.id])
		}
		if strays[x.id] {
			obj.Drift = Stray
		} else if obj.Drift == Deleted && obj.Health.State != health.Missing { // it has expired
			obj.Drift = InSync
		}
		if live != nil {
			obj.Source = live.GetAnnotations()[annotationSource]
		}
		obj.Health.Reason = r.masker.Mask(obj.Health.Reason)
		status.Objects[at[x]] = obj
		return nil
	})
}

func (r *run) drift(id object.ID, entry inventory.Entry, obj *unstructured.Unstructured, autoscaled bool) Drift {
	live := kube.MetaOf(obj)
	switch {
	case entry.State == inventory.Pending || entry.State == inventory.Leaving:
		return Unfinished
	case live == nil:
		return Deleted
	case !r.owns(id, live):
		return Disowned
	case entry.State == inventory.Ignored:
		return Untracked
	case entry.State == inventory.Home || entry.ResourceVersion == live.ResourceVersion:
		return InSync
	}
	fingerprint, replicas := fields.Fingerprint(live)
	if fingerprint != entry.Fields || entry.Replicas && !replicas && !autoscaled && !fields.Autoscaled(live) {
		return Drifted
	}
	return InSync
}
