package install

import (
	"context"
	"path/filepath"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/kubeadm"
	"github.com/bulkhead/bulkhead/internal/problem"
)

var errNotInstalled = problem.New("no node is installed here").Hint("`bulkhead node apply` installs one")

// Rollback returns to the previous generation; or, after a run that was cut off, to the current one.
func (j *Job) Rollback(ctx context.Context) (node.Result, error) {
	journal, unlock, err := j.lock(ctx)
	if err != nil {
		return node.Result{}, err
	}
	defer unlock()
	switch err := check.CheckNames(j.Skip); {
	case err != nil:
		return node.Result{}, err
	case journal.Current == nil && journal.Unfinished:
		return node.Result{}, problem.New("the first install did not finish, so there is nothing to return to").Hint("run `bulkhead node apply` again, or `node reset`")
	case journal.Current == nil:
		return node.Result{}, errNotInstalled
	case journal.Unfinished:
		return j.returnTo(ctx, journal, journal.Current)
	case journal.Previous == nil:
		return node.Result{}, problem.New("generation %d is the first, so there is nothing to return to", journal.Current.Number).Hint("`bulkhead node reset` removes the node")
	}
	return j.returnTo(ctx, journal, journal.Previous)
}

func (j *Job) returnTo(ctx context.Context, journal *converge.Journal, g *converge.Generation) (node.Result, error) {
	p, err := j.preview(ctx, g)
	if err != nil {
		return node.Result{}, err
	}
	return j.switchTo(ctx, journal, g, p)
}

var errNoControlPlane = problem.New("this machine is not a control plane").Hint("run this on one")

// Snapshot saves etcd's data and the control plane's keys, and returns the folder.
func (j *Job) Snapshot(ctx context.Context) (string, error) {
	journal, unlock, err := j.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if journal.ControlPlane == nil {
		return "", errNoControlPlane
	}
	return j.run(journal).ControlPlane(nil).Snapshot(ctx)
}

// Restore returns the cluster to a snapshot, and the machine to the generation that goes with that.
func (j *Job) Restore(ctx context.Context, snapshot string) (r node.Result, err error) {
	journal, unlock, err := j.lock(ctx)
	if err != nil {
		return r, err
	}
	defer unlock()
	if j.restore, err = filepath.Abs(snapshot); err != nil {
		return r, err
	}
	about, err := kubeadm.ReadSnapshot(j.restore)
	if err != nil {
		return r, err
	}
	for _, g := range []*converge.Generation{journal.Current, journal.Previous} {
		if about.Fits(g.ControlPlane()) {
			if err := j.run(journal).ControlPlane(nil).CheckAlone(ctx, about); err != nil {
				return r, err
			}
			return j.returnTo(ctx, journal, g)
		}
	}
	return r, problem.New("the snapshot is of %s, and this machine has no such generation", about).
		Hint("on a bare machine, apply the config and the bundle of that time, which starts an empty cluster; then restore")
}

// Reset puts back all that was changed. With destroy, it may remove the cluster's last control plane.
func (j *Job) Reset(ctx context.Context, dry, destroy bool) (r node.Result, err error) {
	journal, unlock, err := j.lock(ctx)
	if err != nil {
		return r, err
	}
	defer unlock()
	if !converge.Exists() && dry {
		return r, nil
	} else if !converge.Exists() {
		return r, converge.RemoveState() // a run may have been cut off while it gathered
	}
	if journal.Current != nil {
		r.MachineName = journal.Current.Config.MachineName
	}
	run := j.run(journal)
	run.Dry = dry
	left, err := run.Leave(ctx, destroy)
	if err != nil {
		return r, withOutcome(err, "nothing was deleted")
	}
	r.Changes, r.Remains, err = run.Reset(ctx)
	if r.Changes = append(left, r.Changes...); journal.Current != nil && !run.NodeIsGone && !destroy {
		r.Remains = append(r.Remains, "the Node "+journal.Current.Config.NodeName+" in the cluster, until `kubectl delete node`")
	}
	return r, err
}
