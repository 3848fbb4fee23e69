package cluster

import (
	"cmp"
	"context"
	"maps"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// examineAll decides each member's action.
func (r *run) examineAll(ctx context.Context, p *plan) error {
	step := r.progress("checking", len(p.members))
	examine := func(m *member) error {
		recorded, known := p.parent.Entries[m.id]
		m.hash, m.needsWrite, m.recorded, m.secrets = m.digest(), true, known, r.secretFields(m)
		m.found = recorded.Found && m.live != nil || m.live != nil && !known && !r.marked(m.id, m.live) && !p.inherits(m.id)
		if m.createOnly { // the object keeps the values that it was created with
			m.secrets = m.secrets.Union(recorded.Secret)
		}
		m.entry = inventory.Entry{Version: m.resource.Version, Plural: m.resource.Plural, State: inventory.Pending, Secret: m.secrets.Union(recorded.Secret), Job: recorded.Job, Found: m.found}
		if m.Action = Create; m.live != nil || known && m.objection != nil {
			m.Action = Update
		}
		if m.objection == nil {
			m.objection = r.examine(ctx, p, m, recorded)
		}
		if merged, err := r.mergeRepeats(p, m, m.objection); err != nil {
			m.objection = nil
			m.fail(err)
		} else if merged {
			m.objection = r.examine(ctx, p, m, recorded)
		}
		if fatal(ctx, m.objection) {
			return m.objection
		}
		return nil
	}
	err := each(ctx, filter(p.members, func(m *member) bool { return m.substitutions == nil }), func(m *member) error {
		defer step()
		return examine(m)
	})
	// What is filled from other members is examined after them.
	for _, wave := range inWaves(filter(p.members, func(m *member) bool { return m.substitutions != nil }), func(m *member) int { return m.wave }) {
		if err != nil {
			break
		}
		err = each(ctx, wave, func(m *member) error {
			defer step()
			again, err := r.fillForPlan(ctx, p, m)
			if fatal(ctx, err) {
				return err
			} else if err != nil {
				m.Action = Update
				m.fail(err)
				return nil
			}
			err = examine(m)
			m.needsWrite = m.needsWrite || again && m.Action == Unchanged
			return err
		})
	}
	return err
}

// examine returns the server's objection, if any. It fails the member itself
// for what no change in this run could cure.
func (r *run) examine(ctx context.Context, p *plan, m *member, recorded inventory.Entry) error {
	if expired, err := r.examineJob(ctx, m, recorded); expired || err != nil {
		return err
	} else if m.live == nil {
		return r.examineNew(ctx, m)
	} else if m.pause() {
		return nil
	}
	if !r.owns(m.id, m.live) {
		if err := r.claim(m); err != nil {
			m.fail(err)
			return nil
		} else if !m.needsWrite {
			return nil
		} else if r.opts.Diff {
			m.inherited = r.secretsOnRecord(ctx, m)
		}
	}
	switch {
	case m.live.DeletionTimestamp != nil:
		m.Action, m.Note, m.Unchecked = Create, "", "its predecessor is still being deleted"
		return nil
	case m.createOnly:
		return r.examineMarks(ctx, m)
	case m.Action == Update && recorded.Hash == m.hash && untouched(recorded, m.live):
		m.Action, m.needsWrite, recorded.Job, recorded.Secret = Unchanged, false, m.entry.Job, m.secrets
		m.entry = recorded
		return nil
	case m.Action == Update && recorded.Hash == m.hash && m.markWith(unrepaired) != "":
		m.Action, m.needsWrite = Unchanged, false
		m.remember(m.live)
		return nil
	case m.Unchecked != "" || r.opts.NoValidate && !r.opts.Diff && recorded.Hash != m.hash && !m.keepsValues && !m.autoscaled:
		return nil
	}
	return r.compare(ctx, p, m, recorded)
}

// pause skips a member whose live object is marked as paused, and reports whether it did.
func (m *member) pause() bool {
	mark := pausedBy(m.live)
	if mark != "" {
		m.Action, m.Note, m.needsWrite, m.entry.State = Ignore, "the live object is marked "+mark, false, inventory.Ignored
	}
	return mark != ""
}

// curedByTakeover reports whether the server refuses m only in combination with
// fields of its last owner's, such as a probe of another type.
func (r *run) curedByTakeover(ctx context.Context, m *member, refusal error) bool {
	return apierrors.IsInvalid(refusal) && !byAdmission(refusal) && immutableFields(refusal) == nil &&
		m.live != nil && r.rival(m.id, m.live) != "" && r.dryRunCreate(ctx, m) == nil
}

// remember makes the member's entry say that live is as we want it.
func (m *member) remember(live *metav1.ObjectMeta) {
	m.live = live
	m.entry = inventory.Entry{Version: m.resource.Version, Plural: m.resource.Plural, Secret: m.secrets, Job: m.jobRecord(live), Found: m.found}
	if m.createOnly {
		m.entry.State = inventory.Ignored
		return
	}
	m.entry.Hash, m.entry.ResourceVersion, m.entry.Generation = m.hash, live.ResourceVersion, live.Generation
	m.entry.Fields, m.entry.Replicas = fields.Fingerprint(live)
}

func (r *run) dryRun() kube.WriteOptions {
	return kube.WriteOptions{DryRun: true, Strict: !r.opts.NoValidate}
}

func (r *run) examineNew(ctx context.Context, m *member) (err error) {
	switch {
	case m.Unchecked != "":
		return nil
	case r.opts.Diff:
		m.after, err = r.client.ApplyWhole(ctx, m.ref(), m.body, r.dryRun())
	case !r.opts.NoValidate:
		_, err = r.client.Apply(ctx, m.ref(), m.body, r.dryRun())
	}
	m.validated = err == nil
	return err
}

// compare asks the server what an apply would make of the live object.
func (r *run) compare(ctx context.Context, p *plan, m *member, recorded inventory.Entry) error {
	before, err := r.client.Get(ctx, m.ref())
	if err != nil {
		return err
	} else if before == nil {
		m.live, m.Action, m.Note = nil, Create, ""
		return r.examineNew(ctx, m)
	}
	if r.opts.Diff { // makeDiffs learns the secrets of all objects at once
		m.before = before
	} else {
		r.learn(p, map[object.ID]*unstructured.Unstructured{m.id: before})
	}
	if m.ignored != nil {
		m.whole = before
	}
	live := kube.MetaOf(before)
	m.atZero = m.autoscaled && !m.scalesToZero && m.declaresReplicas() && isZero(object.Field[any](before.Object, "spec", "replicas"))
	ownedBefore, ownsReplicas := fields.Fingerprint(live)

	// The write hands the replicas over first. A dry run cannot, so it gives
	// their live value instead.
	body := m.request("", m.leavesReplicas())
	if replicas, spec := object.Field[any](before.Object, "spec", "replicas"), object.Field[map[string]any](body, "spec"); m.leavesReplicas() && ownsReplicas && replicas != nil && spec != nil {
		spec["replicas"] = replicas
	}
	after, err := r.client.ApplyWhole(ctx, m.ref(), body, r.dryRun())
	var fix *repair
	if r.curedByTakeover(ctx, m, err) {
		m.Unchecked = "it is valid, but not beside the fields that the takeover removes"
		return nil
	} else if mayHaveLeftovers(err) || err == nil && m.emptiesAField() {
		if fix = r.findRepair(ctx, m, before); fix != nil {
			after, err, m.Note = fix.result, nil, cmp.Or(fix.note(), m.Note)
		}
	}
	if err != nil {
		return err
	}
	m.validated = true
	result := kube.MetaOf(after)
	if m.keepsValues {
		if err := m.checkValues(before, after); err != nil && m.shared {
			m.leaveShared("somebody else has made it with other values")
			return nil
		} else if err != nil {
			m.fail(err)
			return nil
		}
	}
	if m.Action == Adopt && fix == nil {
		after, err = r.previewTakeover(ctx, m, before, after)
	}
	if r.opts.Diff {
		m.after = after
	}
	if m.Action == Adopt || fix != nil {
		return err
	}

	ownedAfter, willOwnReplicas := fields.Fingerprint(result)
	handover := m.leavesReplicas() && ownsReplicas && recorded.Hash != m.hash
	if handover {
		m.Note = "spec.replicas keeps its value, and is no longer managed"
	}
	if !reflect.DeepEqual(content(before), content(after)) {
		if recorded.Hash == m.hash {
			m.Note = "it has drifted"
		}
		return nil
	}
	// The same values may still have to change hands.
	m.Action = Unchanged
	m.needsWrite = handover || ownedAfter != ownedBefore || willOwnReplicas != ownsReplicas || fields.Patched(live)
	if !m.needsWrite {
		m.remember(live)
	}
	return nil
}

// previewTakeover takes out of a dry run's result what the previous owner set
// and the source does not, and has the server check that and put its defaults back.
func (r *run) previewTakeover(ctx context.Context, m *member, before, after *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	result := kube.MetaOf(after)
	if !r.transfer(m, fields.Ours(result)).Preview(managedFields(m.live, result), after.Object) {
		return after, nil
	}
	after.SetResourceVersion(before.GetResourceVersion())
	defaulted, err := r.client.Default(ctx, m.ref(), after.Object)
	switch {
	case err == nil:
		return defaulted, nil
	case fatal(ctx, err):
		return nil, err
	case apierrors.IsInvalid(err) && !byAdmission(err) && !r.opts.NoValidate:
		m.fail(problem.New("it would be invalid without the fields that only its last owner set: %w", err).Hint("add those fields to the source"))
	}
	return after, nil // as when we may not update; the diff then shows defaults as removed
}

// managedFields returns the live object's managedFields. If it has none, the server makes some
// up at the first apply, and a dry run's result shows them.
func managedFields(live, dryRun *metav1.ObjectMeta) []metav1.ManagedFieldsEntry {
	if len(live.ManagedFields) == 0 && dryRun != nil {
		return dryRun.ManagedFields
	}
	return live.ManagedFields
}

// content returns an object without what the server keeps for itself. A status
// stays only if we own some of it, as where a CRD has no such subresource.
func content(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	copied := maps.Clone(obj.Object)
	if !fields.OwnsStatus(kube.MetaOf(obj)) {
		delete(copied, "status")
	}
	metadata := maps.Clone(object.Field[map[string]any](copied, "metadata"))
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, key)
	}
	copied["metadata"] = metadata
	return copied
}
