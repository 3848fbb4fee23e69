package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// routineDeletes is how many deletes are allowed even if they are over half of the set.
const routineDeletes = 10

// mayDelete reports whether the run may delete x. If the run waits, that includes an object that Pods still use.
func (p *plan) mayDelete(x *removal) bool {
	return x.Action == Remove && x.Outcome == Planned || x.InUse && p.waits
}

func namesOf(removals []*removal) string {
	names := make([]string, len(removals))
	for i, x := range removals {
		names[i] = x.id.String()
	}
	return someOf(names)
}

// guard refuses a prune that destroys data, or that looks like an accident.
func (r *run) guard(ctx context.Context, p *plan, emptyRender bool) error {
	if r.isAutomatic() {
		return r.guardUndo(ctx, p)
	}
	deletes := filter(p.removals, p.mayDelete)
	n := len(deletes)
	refuse := func(cause *problem.Error) error {
		return problem.Guard.Wrap(cause.CommandHint("nothing was written; `bulkhead diff` shows the plan, and --allow-deletes %d allows it", n))
	}
	switch allowed := r.opts.AllowDeletes; {
	case allowed != nil && n > *allowed:
		return refuse(problem.New("this would delete %s of set %s: %s", count(n), r.set, namesOf(deletes)).CommandHint("--allow-deletes allows %d", *allowed))
	case allowed != nil, r.deleting, r.opts.NoPrune:
		return nil
	case emptyRender && !p.parent.Exists():
		return problem.Guard.New("the render is empty, so there is nothing to put in set %s", r.set).CommandHint("check the target; --allow-deletes 0 creates an empty set")
	case emptyRender && n > 0 && n == p.size():
		return refuse(problem.New("the render is empty, and would delete all %s of set %s", count(n), r.set))
	case emptyRender && !p.idle():
		return refuse(problem.New("the render is empty, and would delete %d of the %s of set %s", n, count(p.size()), r.set))
	case n == 0:
		return nil
	}
	if cause := cmp.Or(r.otherTarget(p, deletes), r.otherProject(p, deletes), r.otherCluster(p, deletes), p.gapBehind(ctx, deletes)); cause != nil {
		return refuse(cause)
	} else if n > routineDeletes && 2*n > p.size() {
		return refuse(problem.New("this would delete %d of the %s of set %s, which is over half: %s", n, count(p.size()), r.set, namesOf(deletes)))
	}
	losses, err := r.findLosses(ctx, p, deletes)
	if err != nil || len(losses) == 0 {
		return err
	}
	return refuse(problem.New("this would destroy stored data: %s", describeLosses(losses)).
		Hint("to keep the data, leave %s in the source, or apply it once with the annotation %s: detach", losses[0].cause, keyDeletion))
}

// size counts the set as it is in the cluster.
func (p *plan) size() int {
	return len(filter(p.removals, func(x *removal) bool { return x.live != nil && !x.terminating() && !x.forgotten && !x.undeclaredHome() })) +
		len(filter(p.members, func(m *member) bool { return m.recorded && m.live != nil }))
}

func (r *run) otherTarget(p *plan, deletes []*removal) *problem.Error {
	others := filter(p.old.Targets, func(target string) bool { return target != p.target })
	if len(others) == 0 {
		return nil
	}
	return problem.New("set %s was applied from another target, %q, and %q would delete %s: %s", r.set, strings.Join(others, ", "), p.target, count(len(deletes)), namesOf(deletes)).
		CommandHint("give each target a set of its own with --applyset")
}

// unrecordedOrigin stands for the origin of a set that has none on record.
const unrecordedOrigin = "(not recorded)"

// otherOrigins returns the other projects that the set's objects came from. An origin whose objects
// the source still has is the same project, which has moved. Any project may declare the set's Namespace.
func (p *plan) otherOrigins() []string {
	recorded := p.old.Origins
	if p.source.Origin == "" {
		return recorded
	} else if len(recorded) == 0 && len(p.old.Entries) > 0 {
		recorded = []string{unrecordedOrigin}
	}
	if len(recorded) == 1 && slices.ContainsFunc(p.members, func(m *member) bool { return m.recorded && m.id != p.home }) {
		return nil
	}
	return filter(recorded, func(origin string) bool { return origin != p.source.Origin })
}

func (r *run) otherProject(p *plan, deletes []*removal) *problem.Error {
	others := p.otherOrigins()
	if len(others) == 0 || p.source.Origin == "" {
		return nil
	}
	return problem.New("set %s came from the origin %s, and %s, which had no object in common with it, would delete %s: %s", r.set, strings.Join(others, ", "), p.source.Origin, count(len(deletes)), namesOf(deletes)).
		Hint("if that is another project, give each a set of its own")
}

// otherCluster catches a mistyped cluster name: no Cluster object has it, and the set was not applied under it.
func (r *run) otherCluster(p *plan, deletes []*removal) *problem.Error {
	cluster := p.source.Cluster
	others := filter(p.old.Clusters, func(name string) bool { return name != cluster.Name })
	if cluster.Name == "" || slices.Contains(cluster.Known, cluster.Name) || len(others) == 0 && (len(p.old.Clusters) > 0 || len(cluster.Known) == 0) {
		return nil
	}
	recorded := ""
	if len(others) > 0 {
		recorded = fmt.Sprintf("set %s was applied for the cluster %s, ", r.set, strings.Join(others, ", "))
	}
	return problem.New("%sno Cluster is named %s, and that name would delete %s: %s", recorded, cluster.Name, count(len(deletes)), namesOf(deletes)).
		Hint("check the spelling of the cluster's name")
}

// gapBehind looks for a gap in the source that explains the deletes: a path that a deleted object came from,
// or a file that is now empty and was not at the last apply.
func (p *plan) gapBehind(ctx context.Context, deletes []*removal) *problem.Error {
	gaps := p.source.Gaps
	if p.source.MoreGaps != nil {
		gaps = slices.Concat(p.source.MoreGaps(ctx), gaps)
	}
	for _, gap := range gaps {
		explained := deletes
		if !p.old.Files.Has(gap.Path) {
			explained = filter(deletes, func(x *removal) bool { return strings.HasPrefix(x.Source+"/", gap.Path+"/") })
		}
		if len(explained) > 0 {
			return problem.New("%s %s, and without it this would delete %s: %s", text.OneLine(gap.Path), gap.Reason, count(len(explained)), namesOf(explained)).
				Hint("restore it; if it is no longer wanted, remove it from the source")
		}
	}
	return nil
}
