package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/health"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// settleTime is how long the server may take to act on what was just written,
// such as a new schema or role.
const settleTime = 10 * time.Second

// applyWaves writes the members, wave by wave. A member that must wait or be retried is left for the next
// round, so that it holds up only the members that need it.
func (r *run) applyWaves(ctx context.Context, p *plan, members []*member) error {
	graceful, cancel := withGrace(ctx)
	defer cancel()
	step := r.progress("applying", p.writes())
	healths := map[object.ID]health.Health{}
	pause := newBackoff()

	for left := filter(members, (*member).pending); len(left) > 0; {
		for _, wave := range inWaves(left, func(m *member) int { return m.wave }) {
			if err := r.readDependencies(ctx, p, wave, healths); err != nil {
				return err
			}
			ready := filter(wave, func(m *member) bool { return r.ready(p, m, healths) })
			// Workloads must not get past a webhook whose turn has not come.
			holdBack := (wave[0].stage == stageBackend || wave[0].stage == stageWebhook) && len(filter(wave, (*member).pending)) > len(ready)
			err := each(ctx, ready, func(m *member) error {
				err := r.write(graceful, p, m)
				if fatal(ctx, err) {
					return err
				}
				if r.conclude(ctx, p, m, err) {
					step()
				}
				return nil
			})
			if err != nil {
				return err
			}
			if holdBack {
				break
			}
		}
		before := len(left)
		if left = filter(left, (*member).pending); len(left) < before {
			pause = newBackoff()
		}
		if len(left) > 0 {
			if err := kube.Sleep(ctx, pause.Step()); err != nil {
				return err
			}
		}
	}
	if slices.ContainsFunc(p.members, func(m *member) bool { return m.Outcome == Failed }) {
		return p.failure("the objects that do not need it were applied, and nothing was pruned")
	}
	return nil
}

// conclude records how a write went, and reports whether that is final.
func (r *run) conclude(ctx context.Context, p *plan, m *member, err error) bool {
	if err == nil {
		m.Outcome = Done
	} else if m.waited() < r.patience(m, err) {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		r.waitingOnce(m.id, "retrying %s: %s", m.id, cause)
		return false
	} else {
		m.fail(r.explain(ctx, p, m, err))
	}
	r.settled(&m.Change)
	return true
}

// waited returns the time since the member was first held up.
func (m *member) waited() time.Duration {
	if m.stuckSince.IsZero() {
		m.stuckSince = time.Now()
	}
	return time.Since(m.stuckSince)
}

// patience returns for how long a write that fails with err is retried.
func (r *run) patience(m *member, err error) time.Duration {
	switch {
	case kube.IsWebhookDown(err), errors.Is(err, errTerminating), m.Action == Replace && exceedsQuota(err), m.resource.Plural == "" && (errors.Is(err, kube.ErrNoKind) || kube.IsTransient(err)):
		return r.opts.Timeout
	case kube.IsTransient(err),
		m.schemaChanges() && (m.crd.Action != Create || apierrors.IsNotFound(err)),
		m.Unchecked != "" && !r.opts.NoValidate && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || byAdmission(err)):
		return min(r.opts.Timeout, settleTime)
	}
	return 0
}

// awaited returns what has to be healthy, and not merely applied, before m.
func (m *member) awaited() []object.ID {
	if m.crd != nil && m.crd.needsWrite {
		return append(slices.Clone(m.dependsOn), m.crd.id)
	}
	return m.dependsOn
}

// readDependencies updates the health of what a wave waits for.
func (r *run) readDependencies(ctx context.Context, p *plan, wave []*member, healths map[object.ID]health.Health) error {
	refs := map[object.ID]kube.Ref{}
	for _, m := range wave {
		for _, id := range m.awaited() {
			switch dependency := p.member(id); {
			case healths[id].State == health.Healthy:
			case dependency == nil:
				refs[id] = p.external[id]
			case dependency.needsWrite && dependency.Outcome != Done:
			case dependency.isImmediate():
				healths[id] = health.Health{State: health.Healthy}
			default:
				refs[id] = dependency.ref()
			}
		}
	}
	return r.readHealth(ctx, p, refs, healths, false)
}

// ready reports whether m can be written now. If it never can, it says so in m.
func (r *run) ready(p *plan, m *member, healths map[object.ID]health.Health) bool {
	for _, id := range m.needs {
		need := p.member(id)
		if need == nil || !need.needsWrite || need.Outcome == Done {
			continue
		}
		if need.Outcome != Planned {
			m.Outcome, m.Note = Skipped, fmt.Sprintf("it needs %s, which was not applied", id)
			r.settled(&m.Change)
		}
		return false
	}
	for _, id := range m.awaited() {
		switch h := healths[id]; {
		case h.State == health.Healthy:
			if h.Presumed() {
				r.warn(fmt.Sprintf("%s: %s", id, h.Reason))
			}
			continue
		case h.State == health.Failed:
			m.fail(fmt.Errorf("it depends on %s, which has failed: %s", id, h.Reason))
		case m.waited() > r.opts.Timeout:
			m.fail(problem.New("it depends on %s, which is not healthy after %s: %s", id, r.opts.Timeout, h.Reason).Hint("raise %s, if it only needs longer", problem.Timeout))
		default:
			if groupKind(id) != kindCRD || m.waited() > time.Second {
				r.waitingOnce(id, "waiting for %s, which %s depends on: %s", id, m.id, h.Reason)
			}
			return false
		}
		r.settled(&m.Change)
		return false
	}
	if !m.unblocked {
		m.unblocked, m.stuckSince = true, time.Time{}
	}
	return true
}
