package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/internal/text"
)

// routineDeletes is how many deletes are never too many for their share.
const routineDeletes = 10

// mayDelete also counts what is in use now, and may no longer be once the run has waited.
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
	deletes := filter(p.removals, p.mayDelete)
	n := len(deletes)
	refuse := func(problem string) error {
		return as(ErrGuard, fmt.Errorf("%s\nhint: nothing was written; `bulkhead diff` shows the plan, and --allow-deletes %d allows it", problem, n))
	}
	switch allowed := r.opts.AllowDeletes; {
	case allowed != nil && n > *allowed:
		return refuse(fmt.Sprintf("this would delete %s of set %s, and --allow-deletes allows %d: %s", count(n), r.set, *allowed, namesOf(deletes)))
	case allowed != nil, r.deleting, r.opts.NoPrune:
		return nil
	case emptyRender && !p.parent.Exists():
		return as(ErrGuard, fmt.Errorf("the render is empty, so there is nothing to put in set %s\nhint: check the target; --allow-deletes 0 creates an empty set", r.set))
	case emptyRender && n > 0 && n == p.size():
		return refuse(fmt.Sprintf("the render is empty, and would delete all %s of set %s", count(n), r.set))
	case emptyRender && !p.idle():
		return refuse(fmt.Sprintf("the render is empty, and would delete %d of the %s of set %s", n, count(p.size()), r.set))
	case n == 0:
		return nil
	}
	if problem := cmp.Or(r.otherTarget(p, deletes), r.otherProject(p, deletes), r.otherCluster(p, deletes), p.gapBehind(ctx, deletes)); problem != "" {
		return refuse(problem)
	} else if n > routineDeletes && 2*n > p.size() {
		return refuse(fmt.Sprintf("this would delete %d of the %s of set %s, which is over half: %s", n, count(p.size()), r.set, namesOf(deletes)))
	}
	losses, err := r.findLosses(ctx, p, deletes)
	if err != nil || len(losses) == 0 {
		return err
	}
	return refuse(fmt.Sprintf("this would destroy stored data: %s\nhint: to keep the data, leave %s in the source, or apply it once with the annotation %s: detach",
		describeLosses(losses), losses[0].cause, keyDeletion))
}

// size counts the set as it is in the cluster.
func (p *plan) size() int {
	return len(filter(p.removals, func(x *removal) bool { return x.live != nil && !x.terminating() && !x.forgotten && !x.undeclaredHome() })) +
		len(filter(p.members, func(m *member) bool { return m.recorded && m.live != nil }))
}

func (r *run) otherTarget(p *plan, deletes []*removal) string {
	others := filter(p.old.Targets, func(target string) bool { return target != p.target })
	if len(others) == 0 {
		return ""
	}
	return fmt.Sprintf("set %s was applied from another target, %q, and %q would delete %s: %s\nhint: give each target a set of its own with --applyset",
		r.set, strings.Join(others, ", "), p.target, count(len(deletes)), namesOf(deletes))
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

func (r *run) otherProject(p *plan, deletes []*removal) string {
	others := p.otherOrigins()
	if len(others) == 0 || p.source.Origin == "" {
		return ""
	}
	return fmt.Sprintf("set %s came from the origin %s, and %s, which had no object in common with it, would delete %s: %s\nhint: if that is another project, give each a set of its own",
		r.set, strings.Join(others, ", "), p.source.Origin, count(len(deletes)), namesOf(deletes))
}

// otherCluster suspects a name that selects objects, that no Cluster has, and that the set was not applied under.
func (r *run) otherCluster(p *plan, deletes []*removal) string {
	cluster := p.source.Cluster
	others := filter(p.old.Clusters, func(name string) bool { return name != cluster.Name })
	if cluster.Name == "" || slices.Contains(cluster.Known, cluster.Name) || len(others) == 0 && (len(p.old.Clusters) > 0 || len(cluster.Known) == 0) {
		return ""
	}
	recorded := ""
	if len(others) > 0 {
		recorded = fmt.Sprintf("set %s was applied for the cluster %s, ", r.set, strings.Join(others, ", "))
	}
	return fmt.Sprintf("%sno Cluster is named %s, and that name would delete %s: %s\nhint: check the spelling of the cluster's name",
		recorded, cluster.Name, count(len(deletes)), namesOf(deletes))
}

// gapBehind looks for a gap in the source that explains the deletes: one where a deleted object
// came from, or an empty file that a plugin last read with something in it.
func (p *plan) gapBehind(ctx context.Context, deletes []*removal) string {
	gaps := p.source.Gaps
	if p.source.MoreGaps != nil {
		gaps = slices.Concat(p.source.MoreGaps(ctx), gaps)
	}
	for _, gap := range gaps {
		explained := deletes
		if !p.old.Files.Has(gap.Path) {
			explained = filter(deletes, func(x *removal) bool { return files.Within(gap.Path, x.Source) })
		}
		if len(explained) > 0 {
			return fmt.Sprintf("%s %s, and without it this would delete %s: %s\nhint: restore it; if it is no longer wanted, remove it from the source",
				text.OneLine(gap.Path), gap.Reason, count(len(explained)), namesOf(explained))
		}
	}
	return ""
}
