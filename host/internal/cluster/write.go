package cluster

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const (
	// maxConflicts bounds how often an object is read again because it changed
	// under a write with a precondition.
	maxConflicts = 50
	// guardedApplies is how many attempts at an apply have a precondition. An
	// object whose status keeps changing is then applied with no precondition, just after its
	// owner was checked.
	guardedApplies = 3
)

var errTerminating = problem.New("its predecessor is still being deleted").Hint("see which finalizer holds it")

// write applies one member. Each request is conditional on the object that the
// decision was made about, so that an object which changed hands is not overwritten.
func (r *run) write(ctx context.Context, p *plan, m *member) error {
	if m.resource.Plural == "" {
		if err := r.resolveLate(ctx, m); err != nil {
			return err
		}
	}
	if planned := m.hash; m.substitutions != nil {
		if err := r.fill(ctx, p, m); err != nil {
			return err
		} else if m.hash != planned && m.Action == Unchanged {
			m.Action = Update
		}
		m.validated = m.validated && m.hash == planned
	}
	stale, replaced, mended := m.live != nil && m.live.DeletionTimestamp != nil, false, false
	for attempt := 1; ; attempt, stale = attempt+1, true {
		if stale {
			if err := r.lookAgain(ctx, m); err != nil || !m.needsWrite {
				return err
			}
		}
		result, err := r.attempt(ctx, m, attempt <= guardedApplies)
		if err == nil {
			m.remember(result)
			return nil
		}
		if merged, err := r.mergeRepeats(p, m, err); err != nil {
			return err
		} else if merged {
			continue
		}
		if mayHaveLeftovers(err) && m.live != nil && !m.createOnly && !mended && (!m.keepsValues || r.owns(m.id, m.live)) {
			if err = r.mend(ctx, m, err); err == nil {
				mended = true
				continue
			}
		}
		// A schema that has just been changed may be about to lift the refusal.
		if immutableFields(err) != nil && m.live != nil && !replaced && !m.schemaChanges() {
			if err = r.replace(ctx, p, m, err); err == nil {
				replaced = true
				continue
			}
		}
		if !apierrors.IsConflict(err) || attempt == maxConflicts {
			return err
		}
	}
}

func (r *run) lookAgain(ctx context.Context, m *member) error {
	live, err := r.client.GetMeta(ctx, m.ref())
	if err != nil {
		return err
	}
	switch m.live = live; {
	case live == nil:
		return nil
	case live.DeletionTimestamp != nil:
		return errTerminating
	case m.pause(), r.owns(m.id, live):
		return nil
	}
	return r.claim(m)
}

func (r *run) attempt(ctx context.Context, m *member, guarded bool) (*metav1.ObjectMeta, error) {
	// Strict makes the server parse twice, and the dry run has done it.
	opts := kube.WriteOptions{Strict: !m.validated && !r.opts.NoValidate}
	switch {
	case m.live == nil:
		result, err := r.client.Apply(ctx, m.ref(), m.request(ifAbsent, false), opts)
		if err != nil && strings.Contains(err.Error(), "resourceVersion should not be set") { // an extension API may say so
			return r.client.Apply(ctx, m.ref(), m.body, opts)
		}
		return result, err
	case m.createOnly:
		patch, needed := r.markPatch(m)
		if !needed {
			return m.live, nil
		}
		return r.client.PatchMeta(ctx, m.ref(), patch, opts)
	}
	if m.ignored != nil {
		var err error
		if m.whole, err = r.client.Get(ctx, m.ref()); err != nil {
			return nil, err
		}
	}
	if r.owns(m.id, m.live) && m.emptiesAField() {
		if err := r.mend(ctx, m, nil); err != nil {
			return nil, err
		}
	}
	if err := r.transferFields(ctx, m); err != nil {
		return nil, err
	}
	precondition := ""
	if guarded {
		precondition = m.live.ResourceVersion
	}
	return r.client.Apply(ctx, m.ref(), m.request(precondition, m.leavesReplicas()), opts)
}

// transferFields rewrites who owns which field, where the apply needs that. It
// changes no value, so the apply remains the one step that others can see.
func (r *run) transferFields(ctx context.Context, m *member) error {
	var (
		declared *fieldpath.Set
		result   *metav1.ObjectMeta
		err      error
	)
	if !r.owns(m.id, m.live) && (!m.shared || r.rival(m.id, m.live) != "") || m.takingOver {
		if err := r.checkValuesAgain(ctx, m); err != nil {
			return err
		}
		result, err = r.client.Apply(ctx, m.ref(), m.request("", m.leavesReplicas()), r.dryRun())
		if m.takingOver = err != nil; err == nil {
			declared = fields.Ours(result)
		} else if !r.curedByTakeover(ctx, m, err) {
			return err
		}
	} else if !fields.Patched(m.live) && (!m.leavesReplicas() || !fields.Ours(m.live).Has(fields.Replicas)) {
		return nil
	}
	live, err := r.client.PatchMeta(ctx, m.ref(), kube.MetaPatch{
		ResourceVersion: m.live.ResourceVersion,
		ManagedFields:   r.transfer(m, declared).Rewrite(managedFields(m.live, result)),
	}, kube.WriteOptions{})
	if err == nil {
		m.live = live
	}
	return err
}
