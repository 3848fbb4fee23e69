package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Test runs the test hooks of a set's present revision.
func Test(ctx context.Context, client *kube.Client, set inventory.Set, opts Options) (*Report, error) {
	r := newRun(client, set, nil, opts)
	r.testing, r.stored, r.opts.NoPrune = true, newStored(nil), true
	p, err := r.planAndLock(ctx, nil)
	defer r.unlock(ctx)
	switch {
	case err != nil:
	case len(p.hooks) == 0:
		r.warn(fmt.Sprintf("set %s has no test hooks", set))
	default:
		if err = r.record(ctx, p); err == nil {
			err = r.runHooks(ctx, p, eventTest)
		}
	}
	return r.outcome(p), r.finalError(err)
}

// runFirstHooks runs the pre- hooks. New Namespaces and CRDs are applied first, since a hook may need them.
func (r *run) runFirstHooks(ctx context.Context, p *plan) error {
	if !slices.ContainsFunc(p.hooks, func(h *hook) bool { return strings.HasPrefix(h.Hook, "pre-") }) {
		return nil
	}
	ahead := filter(p.members, func(m *member) bool { return isContainer(m.id) && m.Action == Create && len(m.dependsOn) == 0 })
	if err := r.applyWaves(ctx, p, ahead); err != nil {
		return err
	}
	return r.runHooks(ctx, p, "pre-")
}

// runHooks runs the hooks whose event starts with a prefix, one at a time, until one fails. None is deleted
// until then, so that a ServiceAccount outlives the Job that uses it.
func (r *run) runHooks(ctx context.Context, p *plan, prefix string) (failure error) {
	var ran []*hook
	for _, h := range filter(p.hooks, func(h *hook) bool { return strings.HasPrefix(h.Hook, prefix) }) {
		err := r.runHook(ctx, p, h)
		if fatal(ctx, err) {
			return err
		}
		if ran, h.Outcome = append(ran, h), Done; err != nil {
			h.fail(err)
			failure = problem.New("the %s hook %s: %w", h.Hook, describe(h.id, h.Source), err).Hint("what follows it was not done; the next run starts with the hooks again")
			break
		}
		r.settled(&h.Change)
	}
	for _, h := range slices.Backward(ran) {
		if h.Outcome == Done && slices.Contains(h.policies, afterSuccess) || h.Outcome == Failed && slices.Contains(h.policies, afterFailure) {
			failure = cmp.Or(failure, r.deleteHook(ctx, p, h))
		}
	}
	return failure
}

func (r *run) runHook(ctx context.Context, p *plan, h *hook) error {
	pause := newBackoff()
	for start := time.Now(); ; {
		err := r.writeHook(ctx, p, h)
		if err == nil {
			break
		}
		// A webhook or a kind that this run has brought may not be there yet.
		young := errors.Is(err, kube.ErrNoKind) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
		if waited := time.Since(start); fatal(ctx, err) || waited > r.opts.Timeout || !kube.IsWebhookDown(err) && (!young || waited > settleTime) {
			return err
		} else if err := kube.Sleep(ctx, pause.Step()); err != nil {
			return err
		}
	}
	if twin := p.member(h.id); twin != nil && twin.Action != Ignore { // the ordinary object has the last word
		if twin.needsWrite, twin.Outcome = true, Planned; twin.Action == Unchanged {
			twin.Action = Update
		}
	}
	if r.deleting {
		p.doomed.add(h.live.UID)
	}
	if !runsToItsEnd(h.id) && groupKind(h.id) != kindCRD && h.annotations[health.RuleKey] == "" {
		return nil
	}
	return r.awaitHook(ctx, h)
}

func (r *run) writeHook(ctx context.Context, p *plan, h *hook) (err error) {
	if h.resource.Plural == "" {
		if err := r.resolveLate(ctx, h.member); err != nil {
			return err
		}
	}
	if h.live, err = r.client.GetMeta(ctx, h.ref()); err != nil {
		return err
	} else if err := r.mayUse(p, h); err != nil {
		return err
	} else if h.live != nil && !r.owns(h.id, h.live) {
		if err := r.mark(ctx, h.member); err != nil {
			return err
		}
	}
	// A Job that has ended would not run again.
	if h.live != nil && (slices.Contains(h.policies, beforeCreation) || runsToItsEnd(h.id) || h.live.DeletionTimestamp != nil) {
		if err := r.deleteHook(ctx, p, h); err != nil {
			return err
		} else if h.live != nil && runsToItsEnd(h.id) {
			return problem.New("its predecessor is protected from deletion").Hint("delete that by hand")
		}
	}
	precondition := ifAbsent
	if h.live != nil {
		precondition = h.live.ResourceVersion
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	live, err := r.client.Apply(graceful, h.ref(), h.request(precondition, false), kube.WriteOptions{Strict: !r.opts.NoValidate})
	if err == nil {
		h.remember(live)
	}
	return err
}

// mark makes a live object the set's, and changes nothing else.
func (r *run) mark(ctx context.Context, m *member) error {
	patch, _ := r.markPatch(m)
	live, err := r.client.PatchMeta(ctx, m.ref(), patch, kube.WriteOptions{})
	if err == nil {
		m.live = live
	}
	return err
}

// deleteHook deletes a hook's object and waits for it to go, unless that would destroy data or an ordinary object.
func (r *run) deleteHook(ctx context.Context, p *plan, h *hook) (err error) {
	twin := p.member(h.id)
	if twin != nil && twin.live != nil || r.testing && p.parent.Entries[h.id].State != inventory.Hook {
		return nil
	}
	for range maxConflicts {
		if h.live, err = r.client.GetMeta(ctx, h.ref()); h.live == nil || !r.owns(h.id, h.live) {
			return err
		}
		if h.live.DeletionTimestamp == nil {
			// Helm's own protection does not hold for its hooks, and a Job that stayed could never run again.
			if runsToItsEnd(h.id) {
				h.live.Annotations = maps.Clone(h.live.Annotations)
				delete(h.live.Annotations, "helm.sh/resource-policy")
			} else if losesData, err := r.losesData(ctx, p, h.member); losesData || err != nil {
				return err
			}
			if protection(h.id, h.live) != "" {
				return nil
			}
			_, err = r.deleteMember(ctx, p, h.ref(), h.live)
		}
		if !apierrors.IsConflict(err) {
			break
		}
	}
	if err != nil {
		return err
	}
	left, err := r.awaitGone(ctx, []*removal{{node: h.node, ref: h.ref(), live: h.live}}, r.opts.Timeout)
	if len(left) > 0 {
		return cmp.Or(err, error(problem.New("%s is still being deleted after %s", h.id, r.opts.Timeout).Hint("see which finalizer holds it")))
	}
	h.live = nil
	return err
}

func (r *run) awaitHook(ctx context.Context, h *hook) error {
	pause := newBackoff()
	for start := time.Now(); ; {
		live, err := r.client.Get(ctx, h.ref())
		if err != nil {
			return err
		}
		late := time.Since(start) > r.opts.Timeout
		state := r.healthOf(ctx, h.ref(), &h.entry, live, late)
		switch {
		case state.Presumed() && live == nil:
			return errors.New("it has expired before its result could be read, which takes the right to watch Jobs or to list Events")
		case state.State == health.Healthy && (live == nil || hasEnded(h.id, live)):
			return nil
		case state.State == health.Failed || state.State == health.Missing:
			return r.withLog(ctx, live, "it has failed: "+state.Reason)
		case late:
			return problem.Wrap(r.withLog(ctx, live, fmt.Sprintf("it has not ended after %s: %s", r.opts.Timeout, cmp.Or(state.Reason, "it is running")))).
				Hint("raise %s, if it only needs longer", problem.Timeout)
		}
		r.waiting("waiting for the %s hook %s", h.Hook, h.id)
		r.showWarnings(ctx, []*member{h.member})
		if err := kube.Sleep(ctx, pause.Step()); err != nil {
			return err
		}
	}
}

// hasEnded reports whether a healthy hook has finished. A running Pod is healthy too, and so is a suspended Job.
func hasEnded(id object.ID, live *unstructured.Unstructured) bool {
	ended, _ := health.JobEnded(live)
	return ended || !runsToItsEnd(id) || live.GetAnnotations()[health.RuleKey] != "" || object.Field[string](live.Object, "status", "phase") == "Succeeded"
}

func (r *run) withLog(ctx context.Context, live *unstructured.Unstructured, message string) error {
	if live != nil {
		message = strings.TrimSuffix(message+"; "+health.LastLog(ctx, r.client, live), "; ")
	}
	return errors.New(message)
}

// removeHookObjects ends a delete. The hooks have changed these objects since the plan was made.
func (r *run) removeHookObjects(ctx context.Context, p *plan) error {
	all, entries := p.hookEntries(), map[object.ID]inventory.Entry{}
	for _, h := range p.hooks {
		entries[h.id] = all[h.id]
	}
	p.removals = filter(p.removals, func(x *removal) bool { _, again := entries[x.id]; return !again })
	made, err := r.locate(ctx, p, entries)
	if err != nil {
		return err
	}
	for _, x := range made {
		if x.ref.Plural != "" {
			if x.live, err = r.client.GetMeta(ctx, x.ref); err != nil {
				return err
			}
		}
		r.judge(x, nil)
	}
	p.removals = append(p.removals, made...)
	return r.prune(ctx, p, filter(p.outstanding(), func(x *removal) bool { return x.entry.State == inventory.Hook }))
}
