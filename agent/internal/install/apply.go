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

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Apply makes the node what the config says, or leaves it as it was.
func (j *Job) Apply(ctx context.Context, c node.Config) (r node.Result, err error) {
	if j.Facts != nil {
		return r, errors.New("saved facts are for a plan; an apply is about this machine")
	}
	journal, unlock, err := lock()
	if err != nil {
		return r, err
	}
	defer unlock()
	if err := j.settle(c, true); err != nil {
		return r, err
	}
	if err := j.render(ctx); err != nil {
		return r, err
	}
	if !slices.ContainsFunc(j.goals, isKubelet) {
		return r, problem.New("no step asks for %s, so this would take the node apart", converge.KubeletUnit).
			Hint("start from `bulkhead node pipeline`; to remove a node, use `bulkhead node reset`")
	}

	g, err := j.generation(ctx, journal.Current, "") // reads only
	if err != nil {
		return r, err
	}
	changes, err := preview(ctx, g)
	if err != nil {
		return r, err
	}
	if len(changes) == 0 && !journal.Unfinished && journal.Current != nil {
		return node.Result{MachineName: c.MachineName, Generation: journal.Current.Number}, nil
	}
	if err := failures(j.preflight(ctx, g)); err != nil {
		return r, err
	}

	// All contents are on disk, and checked, before the first change.
	if g, err = j.generation(ctx, journal.Current, converge.Store); err == nil {
		_, err = preview(ctx, g)
	}
	if err != nil {
		if !converge.Exists() {
			err = errors.Join(err, converge.RemoveState())
		}
		return r, err
	}
	g.Number = number(journal, g)
	return j.switchTo(ctx, journal, g)
}

func isKubelet(goal goals.Goal) bool {
	unit, ok := goal.Spec.(*node.Unit)
	return ok && unit.Name == converge.KubeletUnit
}

// number gives a repair the current generation's, so that it does not push out the previous one.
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

func (j *Job) run(journal *converge.Journal) *converge.Run {
	run := &converge.Run{Journal: journal, Report: j.Report}
	if run.Report == nil {
		run.Report = func(node.Change) {}
	}
	return run
}

// defaultTimeout is how long a kubelet has to join. A shorter one does not cut short the way back.
const defaultTimeout = 3 * time.Minute

// switchTo goes to a generation, and if that does not work, back to the one that did.
func (j *Job) switchTo(ctx context.Context, journal *converge.Journal, g *converge.Generation) (node.Result, error) {
	registration, err := registrationOf(journal.Current, g)
	if err == nil {
		err = registration.Check(ctx)
	}
	if err != nil {
		return node.Result{}, withOutcome(err, "nothing was changed")
	}
	result, failure := j.meet(ctx, journal, g, cmp.Or(j.Timeout, defaultTimeout))
	if failure == nil {
		failure = registration.Update(ctx)
	}
	switch current := journal.Current; {
	case failure == nil:
		return result, journal.Commit(g)
	case ctx.Err() != nil:
		return result, problem.New("%w, and the node is half changed", context.Cause(ctx)).Hint("run `bulkhead node apply` again, or `node rollback`, or `node reset`")
	case current == nil:
		j.notify("that did not work, so it is being undone")
		if _, _, err := j.run(journal).Reset(ctx); err != nil {
			return result, fmt.Errorf("%w\nand undoing it failed: %w", failure, err)
		}
		return result, withOutcome(failure, "the install was undone")
	case current.Number == g.Number:
		return result, failure
	default:
		j.notify(fmt.Sprintf("that did not work, so the node is going back to generation %d", current.Number))
		if _, err := j.meet(ctx, journal, current, max(j.Timeout, defaultTimeout)); err != nil {
			return result, fmt.Errorf("%w\nand generation %d does not work either: %w", failure, current.Number, err)
		}
		return result, errors.Join(withOutcome(failure, fmt.Sprintf("rolled back to generation %d, which works", current.Number)), journal.Commit(current))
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

// registrationOf is given the generation that works, or nil.
func registrationOf(current, g *converge.Generation) (check.Registration, error) {
	health, err := healthOf(g, system.Host)
	r := check.Registration{To: g.Config, Kubeconfig: health.Kubeconfig, Started: time.Now()}
	if current != nil && current.Config.CertificateDir() == g.Config.CertificateDir() { // the same Node, of the same cluster
		r.From = &current.Config
	}
	return r, err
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
		r.Health, err = health.Check(ctx)
		return err
	})
	if err != nil {
		err = withOutcome(err, "the end of the kubelet's log:"+converge.LastWords(ctx, run.Place(), converge.KubeletUnit))
	}
	return r, err
}

var errNotInstalled = problem.New("no node is installed here").Hint("`bulkhead node apply` installs one")

// Rollback returns to the previous generation; or, after a run that was cut off, to the current one.
func (j *Job) Rollback(ctx context.Context) (node.Result, error) {
	journal, unlock, err := lock()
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
		return j.switchTo(ctx, journal, journal.Current)
	case journal.Previous == nil:
		return node.Result{}, problem.New("generation %d is the first, so there is nothing to return to", journal.Current.Number).Hint("`bulkhead node reset` removes the node")
	}
	if _, err := preview(ctx, journal.Previous); err != nil {
		return node.Result{}, err
	}
	return j.switchTo(ctx, journal, journal.Previous)
}

// Reset puts back all that was changed.
func (j *Job) Reset(ctx context.Context, dry bool) (r node.Result, err error) {
	journal, unlock, err := lock()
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
	r.Changes, r.Remains, err = run.Reset(ctx)
	return r, err
}
