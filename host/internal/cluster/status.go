package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/lease"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// Drift says how a live object differs from what was last applied.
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
	Fields     []fields.Drifted // the drifted fields, if the last revision is stored
}

// Sound reports whether the object is healthy, and as it was applied.
func (o ObjectStatus) Sound() bool {
	return o.Health.State == health.Healthy && (o.Drift == InSync || o.Drift == Untracked)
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
	if !parent.Exists() || parent.Restored() || parent.Format == 1 { // a rebuilt parent of format 1 may lack the strays
		strays, err = r.recordStrays(ctx, p)
	}
	if err != nil {
		return nil, err
	} else if !parent.Exists() && len(strays) == 0 {
		return nil, r.noSuchSet()
	}
	entries := maps.Clone(parent.Entries)
	maps.DeleteFunc(entries, func(_ object.ID, entry inventory.Entry) bool { return entry.State == inventory.Hook })
	recorded, err := r.locate(ctx, p, entries)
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
	applied := sync.OnceValue(func() map[object.ID]object.Object { return r.lastApplied(ctx, parent) })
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
		if obj.Drift == Drifted {
			obj.Drift, obj.Fields = r.driftedFields(x, applied(), live, autoscaled[x.id])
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
	case live.Annotations[abi.SharedKey] != "", entry.State == inventory.Ignored && live.Labels[labelPartOf] == "" && groupKind(id) == kindCRD:
		return Untracked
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

// lastApplied returns the objects of the present revision, under each identity that they may have. It skips
// what it cannot read.
func (r *run) lastApplied(ctx context.Context, parent *inventory.Parent) map[object.ID]object.Object {
	objects := map[object.ID]object.Object{}
	for _, rev := range slices.Backward(parent.History.Revisions) {
		doc, err := r.store().Read(ctx, rev.Stored)
		for _, item := range doc.Items {
			raw, _ := doc.Fill(item, func(revision.Hole) (string, bool) { return "", true })
			obj, _ := objectOf(item, raw, &r.masker) // a damaged item gets an empty ID
			id := obj.ID()
			for _, id.Namespace = range []string{cmp.Or(id.Namespace, r.set.Namespace), ""} {
				if _, newer := objects[id]; !newer && obj.Hook() == "" {
					objects[id] = obj
				}
			}
		}
		if err != nil || !rev.Partial {
			break
		}
	}
	return objects
}

// driftedFields looks closer at an object whose fingerprint has changed. A change to an ignored field is no drift.
func (r *run) driftedFields(x *removal, applied map[object.ID]object.Object, live *unstructured.Unstructured, autoscaled bool) (Drift, []fields.Drifted) {
	m, err := newMember(applied[x.id])
	if err != nil {
		return Drifted, nil
	}
	m.resource, m.live, m.whole = x.ref.Resource, kube.MetaOf(live), live
	r.place(m)
	walk("", m.body, func(key string, value any) { m.placeholders = m.placeholders || isPlaceholder(key, value) })
	body := m.request("", autoscaled || fields.Autoscaled(m.live))
	drifts := fields.Drifts(m.live, live.Object, body)
	for i, d := range drifts {
		drifts[i].Field, drifts[i].Manager = r.masker.Mask(d.Field), r.masker.Mask(d.Manager)
	}
	if len(drifts) == 0 && m.ignored != nil {
		return InSync, nil
	}
	return Drifted, drifts
}

// Summary describes a set by its parent alone.
type Summary struct {
	Set      inventory.Set
	Targets  []string
	Source   string // the revision that was last applied
	Objects  int
	Revision inventory.Revision // zero if none is stored
	Err      error              // if the parent cannot be read
}

// List returns the sets in a namespace, or in all for "".
func List(ctx context.Context, client *kube.Client, namespace string) ([]*Summary, error) {
	sets, err := inventory.List(ctx, client, namespace)
	if err != nil {
		return nil, newRun(client, inventory.Set{}, nil, Options{}).finalError(err)
	}
	summaries := make([]*Summary, len(sets))
	for i, set := range sets {
		summaries[i] = &Summary{Set: set}
	}
	return summaries, each(ctx, summaries, func(s *Summary) error {
		parent, err := inventory.Load(ctx, client, s.Set)
		if s.Err = err; err != nil {
			return nil
		}
		s.Targets, s.Source, s.Revision = parent.Targets, parent.Revision, parent.History.Newest()
		for _, entry := range parent.Entries {
			if entry.State != inventory.Hook && entry.State != inventory.Home {
				s.Objects++
			}
		}
		return nil
	})
}
