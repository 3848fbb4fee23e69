package install

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/agent/internal/config"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Apply makes the node what the config says. On a failure it rolls back, unless that would put etcd at risk.
func (j *Job) Apply(ctx context.Context, c node.Config) (r node.Result, err error) {
	if j.Facts != nil {
		return r, errors.New("saved facts are for a plan; an apply is about this machine")
	}
	journal, unlock, err := j.lock(ctx)
	if err != nil {
		return r, err
	}
	defer unlock()
	if err := j.settle(c, config.NeedsCredential); err != nil {
		return r, err
	}
	if err := j.render(ctx); err != nil {
		return r, err
	}
	if !slices.ContainsFunc(j.goals, isKubelet) {
		return r, problem.New("no step asks for %s, so this would take the node apart", converge.KubeletUnit).
			Hint("start from `bulkhead node pipeline`; to remove a node, use `bulkhead node reset`")
	}

	g, err := j.generation(ctx, journal, "") // reads only
	if err != nil {
		return r, err
	}
	p, err := j.preview(ctx, g)
	if err != nil {
		return r, err
	}
	if !hasWork(journal, g, p) {
		return node.Result{MachineName: c.MachineName, Generation: journal.Current.Number}, j.uncordon(ctx, journal.Current)
	}
	if goal := g.ControlPlane(); goal != nil {
		if err := j.run(journal).ControlPlane(goal).CheckInvitation(); err != nil {
			return r, err
		}
	}
	if err := failures(j.preflight(journal, g).Run(ctx, j.Skip)); err != nil {
		return r, err
	}

	// All contents are on disk, and checked, before the first change.
	if g, err = j.generation(ctx, journal, converge.Store); err == nil {
		p, err = j.preview(ctx, g)
	}
	if err != nil {
		if !converge.Exists() {
			err = errors.Join(err, converge.RemoveState())
		}
		return r, err
	}
	return j.switchTo(ctx, journal, g, p)
}

// hasWork reports whether an apply has anything to do. A new generation whose images were preloaded counts, even with no changes.
func hasWork(journal *converge.Journal, g *converge.Generation, p preview) bool {
	return len(p.changes) > 0 || journal.Unfinished || journal.Current == nil ||
		journal.Preloaded != nil && journal.Current.Number <= journal.Preloaded.Until && g.Number != journal.Current.Number
}

func isKubelet(goal goals.Goal) bool {
	unit, ok := goal.Spec.(*node.Unit)
	return ok && unit.Name == converge.KubeletUnit
}

// number returns a generation's number. A repair keeps the current number, so the previous generation is kept.
func number(journal *converge.Journal, g *converge.Generation) int {
	if journal.Current == nil {
		return 1
	}
	same := *g
	same.Number = journal.Current.Number
	a, _ := json.Marshal(same) // both are plain data
	b, _ := json.Marshal(journal.Current)
	if bytes.Equal(a, b) {
		return same.Number
	}
	return max(same.Number, cmp.Or(journal.Previous, &same).Number) + 1
}

func failures(results []check.Result) error {
	var lines, names []string
	for _, result := range results {
		if result.Problem != "" {
			lines, names = append(lines, fmt.Sprintf("%s: %s\n    fix: %s", result.Name, result.Problem, result.Fix)), append(names, result.Name)
		}
	}
	if lines == nil {
		return nil
	}
	return problem.New("this machine is not ready, so nothing was changed\n  %s", strings.Join(lines, "\n  ")).Hint("to go on regardless, pass --skip %s", strings.Join(names, ","))
}

// defaultTimeout is how long a kubelet has to join. An automatic rollback gets at least this long.
const defaultTimeout = 3 * time.Minute

// prepare does what must come before the first change: it asks the cluster, and drains the Node.
func (j *Job) prepare(ctx context.Context, journal *converge.Journal, g *converge.Generation, p preview) (registration check.Registration, err error) {
	record := journal.ControlPlane
	resumes := record != nil && (record.Upgrade != nil || j.restore != "") // and the API server may be down
	if registration, err = registrationOf(journal.Current, g); err == nil {
		err = registration.Check(ctx)
	}
	if err == nil && p.upgrades && !resumes {
		err = j.run(journal).ControlPlane(g.ControlPlane()).CheckUpgrade(ctx)
	}
	if err == nil && RestartsPods(p.changes) && journal.Current != nil && !j.Drain.Off && !resumes {
		err = j.drain(ctx, journal.Current)
	}
	return registration, err
}

// switchTo goes to a generation, and if that does not work, back to the one that did, where that is safe.
func (j *Job) switchTo(ctx context.Context, journal *converge.Journal, g *converge.Generation, p preview) (node.Result, error) {
	registration, err := j.prepare(ctx, journal, g, p)
	if err != nil {
		return node.Result{}, withOutcome(err, "nothing was changed")
	}
	result, failure := j.meet(ctx, journal, g, cmp.Or(j.Timeout, defaultTimeout))
	if failure == nil {
		failure = registration.Update(ctx)
	}
	switch current, record := journal.Current, journal.ControlPlane; {
	case failure == nil:
		return result, errors.Join(journal.Commit(g), j.uncordon(ctx, current))
	case ctx.Err() != nil:
		return result, problem.New("%w, and the node is half changed", context.Cause(ctx)).Hint("run `bulkhead node apply` again, or `node rollback`, or `node reset`")
	case current == nil && record != nil:
		return result, problem.Wrap(withOutcome(failure, "it was not undone, since that could cost etcd its data or its quorum")).Hint("mend the cause, and apply again; or run `bulkhead node reset`")
	case current == nil:
		j.notify("that did not work, so it is being undone")
		if _, _, err := j.run(journal).Reset(ctx); err != nil {
			return result, fmt.Errorf("%w\nand undoing it failed: %w", failure, err)
		}
		return result, withOutcome(failure, "the install was undone")
	case current.Number == g.Number, j.restore != "":
		return result, failure
	case record != nil && !record.CanReturnTo(current.ControlPlane()):
		return result, problem.Wrap(withOutcome(failure, "it was not undone, since the old versions may not be able to read what etcd now stores")).
			Hint("mend the cause, and apply again").Hint("%s", record.RestoreHint())
	default:
		j.notify(fmt.Sprintf("that did not work, so the node is going back to generation %d", current.Number))
		j.Timeout = max(j.Timeout, defaultTimeout)
		if _, err := j.meet(ctx, journal, current, j.Timeout); err != nil {
			return result, fmt.Errorf("%w\nand generation %d does not work either: %w", failure, current.Number, err)
		}
		return result, errors.Join(withOutcome(failure, fmt.Sprintf("rolled back to generation %d, which works", current.Number)), journal.Commit(current), j.uncordon(ctx, current))
	}
}

func withOutcome(failure error, outcome string) error {
	return problem.Reword(failure.Error()+"\n"+outcome, failure)
}

func healthOf(g *converge.Generation, place system.Place) (*check.Health, error) {
	var kubeconfig bytes.Buffer
	err := converge.Store.Copy(&kubeconfig, g.Credential)
	return &check.Health{Config: g.Config, Kubeconfig: kubeconfig.Bytes(), Place: place}, err
}

// registrationOf returns the change of labels and taints from current, which may be nil, to g.
func registrationOf(current, g *converge.Generation) (check.Registration, error) {
	health, err := healthOf(g, system.Host)
	r := check.Registration{To: g.Config, Kubeconfig: health.Kubeconfig, Started: time.Now()}
	if current != nil && current.Config.CertificateDir() == g.Config.CertificateDir() { // the same Node, of the same cluster
		r.From = &current.Config
	}
	return r, err
}

// checkHealth covers the control plane too, if the machine is one.
func checkHealth(ctx context.Context, health *check.Health, run *converge.Run) (string, error) {
	summary, err := health.Check(ctx)
	if run.Journal.ControlPlane == nil || errors.Is(err, system.Final) {
		return summary, err
	}
	return summary + ", and the control plane is healthy", cmp.Or(run.ControlPlane(nil).Health(ctx), err)
}

// meet converges a generation, and waits to see it work.
func (j *Job) meet(ctx context.Context, journal *converge.Journal, g *converge.Generation, timeout time.Duration) (r node.Result, err error) {
	run := j.run(journal)
	r = node.Result{MachineName: g.Config.MachineName, Generation: g.Number}
	if r.Changes, err = run.Converge(ctx, g); err != nil {
		return r, err
	}
	if !slices.Contains(j.Skip, check.Sandbox) {
		if err := run.TrySandbox(ctx); err != nil {
			return r, err
		}
	}
	health, err := healthOf(g, run.Place())
	if err != nil {
		return r, err
	}
	j.notify("waiting for the kubelet to join")
	err = system.Await(ctx, timeout, func() (err error) {
		r.Health, err = checkHealth(ctx, health, run)
		return err
	})
	if err != nil {
		err = withOutcome(err, "the end of the kubelet's log:"+converge.LastWords(ctx, run.Place(), converge.KubeletUnit))
	}
	return r, err
}
