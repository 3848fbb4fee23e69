package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/admin"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/agent/internal/remote"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// change makes the planned changes, and stops at the first failure.
func (r *Rollout) change(ctx context.Context) (done []Outcome, err error) {
	var lock sync.Mutex
	apply := func(m *machine) error {
		result, err := r.apply(ctx, m)
		lock.Lock()
		defer lock.Unlock()
		if err == nil {
			done = append(done, m.outcome(result))
		}
		return err
	}
	if err = r.prepare(ctx); err == nil {
		err = each(r.controlPlanesInOrder(), 1, apply)
	}
	for _, batch := range r.batches() {
		if err == nil {
			err = each(batch, len(batch), apply)
		}
	}
	if err != nil {
		return done, problem.Wrap(err).Hint("the rollout has stopped, with %d of %d machines done; run it again to go on", len(done), len(r.machines))
	}
	return done, nil
}

// prepare gives every machine its contents and its images, since the cluster soon runs the new ones on all of them.
func (r *Rollout) prepare(ctx context.Context) error {
	// No member is ready until most are running.
	err := each(r.those(func(m *machine) bool { return m.Member }), atOnce, func(m *machine) error {
		_, _ = m.ask(ctx, remote.Request{Verb: remote.Wake}) // its own turn repairs one that cannot start
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	// What a drain would refuse is best known before the first upgrade, if the cluster can tell.
	if drained := r.those(r.needsDrain); len(drained) > 0 && r.isUp(ctx) {
		err = each(drained, atOnce, func(m *machine) error {
			_, err := r.administer(ctx, remote.Request{Verb: remote.CheckDrain, Node: m.plan.Config.NodeName})
			return err
		})
	}
	if err != nil {
		return err
	}
	return each(r.those((*machine).hasWork), atOnce, func(m *machine) error {
		if err := m.send(ctx, m.plan.Lacks, append([]*bundle.Bundle{r.Bundle}, r.Images...)); err != nil || !m.plan.CanLoad {
			return err
		}
		_, err := m.ask(ctx, r.request(remote.Load, r.configFor(m)))
		return err
	})
}

func (r *Rollout) isUp(ctx context.Context) bool {
	_, err := r.administer(ctx, remote.Request{Verb: remote.Await})
	return err == nil
}

func (r *Rollout) needsDrain(m *machine) bool {
	return !r.NoDrain && m.Installed && install.RestartsPods(m.plan.Changes)
}

// controlPlanesInOrder puts work that was cut off first, and those that join last: they get the cluster's new version.
func (r *Rollout) controlPlanesInOrder() []*machine {
	turn := func(m *machine) int {
		return slices.Index([]bool{m == r.founder, m.Member && m.Unfinished, m.Member, m.ControlPlane, true}, true)
	}
	planes := r.those((*machine).isControlPlane)
	slices.SortStableFunc(planes, func(a, b *machine) int { return turn(a) - turn(b) })
	return planes
}

// batches puts new workers first, since they make room for the others' Pods. They have none of their own, so by default more go at once.
func (r *Rollout) batches() [][]*machine {
	fresh := r.those(func(m *machine) bool { return !m.isControlPlane() && !m.Installed })
	cutOff := r.those(func(m *machine) bool { return !m.isControlPlane() && m.Installed && m.Unfinished })
	installed := slices.Concat(cutOff, r.those(func(m *machine) bool { return !m.isControlPlane() && m.Installed && !m.Unfinished }))
	return slices.AppendSeq(slices.Collect(slices.Chunk(fresh, cmp.Or(r.Batch, atOnce))), slices.Chunk(installed, cmp.Or(r.Batch, max(1, len(installed)/10))))
}

// administer has a control plane do something for the cluster, or else does it with the kubeconfig.
func (r *Rollout) administer(ctx context.Context, request remote.Request) (response remote.Response, err error) {
	request.Drain = r.Drain
	if request.Verb != remote.Await {
		request.Timeout = r.Timeout
	}
	if members := r.those(func(m *machine) bool { return m.Member }); len(members) > 0 {
		return members[0].ask(ctx, request)
	} else if r.Admin == nil {
		return response, errNoAdmin
	}
	cluster, err := admin.Connect(r.Admin, r.Notify)
	if err == nil {
		err = remote.Administer(ctx, cluster, request, &response)
	}
	return response, err
}

func (r *Rollout) canAdminister() bool {
	return r.Admin != nil || slices.ContainsFunc(r.machines, func(m *machine) bool { return m.Member })
}

// needsInvitation reports whether a machine has nothing to join with. A worker that is down may have a certificate that has expired.
func (m *machine) needsInvitation() bool {
	return m.hasWork() && m.Config.Kubelet.Auth == node.Auth{} && (m.isControlPlane() && !m.Member || !m.isControlPlane() && !m.Healthy)
}

// apply takes one machine's turn.
func (r *Rollout) apply(ctx context.Context, m *machine) (result node.Result, err error) {
	c := r.configFor(m)
	if m != r.founder && m.needsInvitation() {
		var invitation remote.Response
		if invitation, err = r.administer(ctx, remote.Request{Verb: remote.Invite, ControlPlane: m.isControlPlane()}); err != nil {
			return result, err
		}
		defer func() {
			if ctx.Err() != nil || errors.Is(err, problem.Transient) {
				return // the machine goes on joining by itself, and the token soon expires
			}
			if _, err := r.administer(context.WithoutCancel(ctx), remote.Request{Verb: remote.Revoke, Token: invitation.Token, ControlPlane: m.isControlPlane()}); err != nil {
				m.notify("warning: its token stays valid until it expires: " + err.Error())
			}
		}()
		if c.Kubelet.Auth.BootstrapToken = invitation.Token; m.isControlPlane() {
			plane := *c.ControlPlane
			c.ControlPlane, plane.CertificateKey = &plane, invitation.CertificateKey
		}
	}
	if m.isControlPlane() {
		return r.applyControlPlane(ctx, m, c)
	}
	return r.applyWorker(ctx, m, c)
}

// applyControlPlane leaves the drain to the machine, which has an administrator's access.
func (r *Rollout) applyControlPlane(ctx context.Context, m *machine, c node.Config) (node.Result, error) {
	response, err := m.ask(ctx, r.request(remote.Apply, c))
	if m.Member = m.Member || err == nil; err != nil || m != r.founder {
		return response.Result, err
	}
	survey, err := m.ask(ctx, remote.Request{Verb: remote.Survey})
	r.ca = survey.Machine.CA
	return response.Result, err
}

// applyWorker drains it from outside, so that it never has an administrator's access.
func (r *Rollout) applyWorker(ctx context.Context, m *machine, c node.Config) (result node.Result, err error) {
	name, request := m.plan.Config.NodeName, r.request(remote.Apply, c)
	if r.needsDrain(m) {
		check := r.request(remote.Plan, c)
		check.AskServer = true
		if _, err := m.ask(ctx, check); err != nil {
			return result, err
		} else if _, err := r.administer(ctx, remote.Request{Verb: remote.Drain, Node: name}); err != nil {
			return result, err
		}
		request.NoDrain = true
	}
	response := remote.Response{Result: node.Result{MachineName: c.MachineName}}
	if m.hasWork() {
		response, err = m.ask(ctx, request)
	}
	// A cordon may also be left from a run that was cut off. One on a machine that is broken stays.
	if m.Installed && (err == nil || response.Machine.Healthy) && r.canAdminister() {
		_, failure := r.administer(context.WithoutCancel(ctx), remote.Request{Verb: remote.Uncordon, Node: name})
		err = errors.Join(err, failure)
	}
	return response.Result, err
}
