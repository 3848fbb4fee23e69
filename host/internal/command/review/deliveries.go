package review

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Delivery sums up what the change does to the objects of one delivery object.
type Delivery struct {
	Name      string `json:"name"`
	Parent    string `json:"parent,omitempty"`
	State     State  `json:"state"`
	Deleted   int    `json:"deleted"`
	Created   int    `json:"created"`
	Updated   int    `json:"updated"`
	Unchanged int    `json:"unchanged"`
}

// State says how far a delivery object could be followed.
type State string

// The states.
const (
	Rendered State = "rendered"
	Unknown  State = "unknown"
	Failed   State = "failed"
)

// Gap is something that the review cannot show.
type Gap struct {
	Pipeline string `json:"pipeline,omitempty"`
	Delivery string `json:"delivery"`
	State    State  `json:"state"`
	Reason   string `json:"reason"`
	// Reached says that the change may have an effect there.
	Reached bool `json:"reached"`
}

func (r *Review) sortGaps() {
	rank := func(g Gap) int { return map[bool]int{false: 2}[g.Reached] + map[State]int{Unknown: 1}[g.State] }
	slices.SortStableFunc(r.Gaps, func(a, b Gap) int { return rank(a) - rank(b) })
	r.Assumed = slices.Compact(slices.Sorted(slices.Values(r.Assumed)))
}

// pair is a delivery at the base and in the work tree. It is nil on a side that lacks it.
type pair [2]*render.Delivery

func (d pair) either() *render.Delivery { return cmp.Or(d[1], d[0]) }

// compareDeliveries adds the changes in the pipeline's delivered objects. Its error joins the failures
// of the deliveries that the change touches.
func (c *comparison) compareDeliveries(r *Review, p *Pipeline) (failures error) {
	pairs := map[object.ID]pair{}
	for i, s := range []side{p.before, p.after} {
		for _, d := range s.result.Deliveries {
			both := pairs[d.ID]
			both[i] = d
			pairs[d.ID] = both
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(pairs), func(a, b object.ID) int { return cmp.Compare(a.String(), b.String()) }) {
		both := pairs[id]
		summary, err := c.compareDelivery(p, both, [2]bool{isHidden(pairs, both, 0), isHidden(pairs, both, 1)})
		failures = errors.Join(failures, err, c.listGaps(r, p, both, &summary))
		for _, f := range both.either().Findings {
			if f.Message = c.masker.Mask(f.Message); f.Severity == abi.SeverityInfo {
				r.Assumed = append(r.Assumed, f.Message)
			} else if summary.changed() {
				p.Findings = append(p.Findings, f)
			}
		}
		p.Deliveries = append(p.Deliveries, summary)
	}
	slices.SortStableFunc(p.Changes, func(a, b Change) int { return slices.Index(actions, a.Action) - slices.Index(actions, b.Action) })
	return failures
}

func (d Delivery) changed() bool { return d.Deleted+d.Created+d.Updated > 0 }

// isHidden reports whether a side may have objects of a delivery that are not known.
func isHidden(pairs map[object.ID]pair, both pair, side int) bool {
	for above := both.either(); above != nil; above = above.Parent {
		if known := pairs[above.ID][side]; known != nil {
			return known.Incomplete()
		}
	}
	return false
}

// compareDelivery does not report an object as created or deleted if the other side may be hiding it.
func (c *comparison) compareDelivery(p *Pipeline, both pair, hidden [2]bool) (Delivery, error) {
	summary, compared := Delivery{Name: both.either().ID.String(), State: Rendered}, new(Pipeline)
	if parent := both.either().Parent; parent != nil {
		summary.Parent = parent.ID.String()
	}
	for i, s := range []*side{&compared.before, &compared.after} {
		if both[i] != nil {
			s.objects = both[i].Objects
		}
	}
	if both[1] == nil && hidden[1] {
		summary.State = Unknown
	}
	err := differ{&c.masker, c.only, [2]string{"base", "changed"}}.compareObjects(compared)
	counts := map[Action]*int{Delete: &summary.Deleted, Create: &summary.Created, Update: &summary.Updated}
	for _, change := range compared.Changes {
		if change.Action != Update && hidden[map[Action]int{Delete: 1}[change.Action]] {
			continue
		}
		change.DeliveredBy = summary.Name
		*counts[change.Action]++
		p.Changes = append(p.Changes, change)
	}
	summary.Unchanged, p.Unchanged = compared.Unchanged, p.Unchanged+compared.Unchanged
	return summary, err
}

// listGaps adds a delivery's gaps in the work tree. It adds the base's gaps if the work tree has none,
// or if only the base is incomplete.
func (c *comparison) listGaps(r *Review, p *Pipeline, both pair, summary *Delivery) (failures error) {
	var gaps [2][]render.Gap
	for i, d := range both {
		if d != nil {
			gaps[i] = d.Gaps
		}
	}
	if len(gaps[0])+len(gaps[1]) == 0 {
		return nil
	}
	edited, err := c.files()
	if err != nil {
		return err
	}
	touched := !both[0].SameInputs(both[1]) || summary.changed() || len(gaps[0]) != len(gaps[1]) ||
		slices.ContainsFunc(edited, func(name string) bool { return both[0].Touches(name) || both[1].Touches(name) })
	listed, prefix := gaps[1], ""
	if len(listed) == 0 || both[0].Incomplete() && !both[1].Incomplete() {
		listed = slices.Concat(listed, gaps[0])
	}
	for i, gap := range listed {
		if i == len(gaps[1]) {
			prefix = "at the base: "
		}
		entry := Gap{Pipeline: p.Name, Delivery: summary.Name, State: Unknown, Reason: prefix + c.masker.Mask(gap.Reason)}
		entry.Reached = touched || slices.ContainsFunc(edited, func(name string) bool { return mayFeed(name, gap.Folder) })
		switch label := p.Label() + summary.Name; {
		case prefix != "":
		case gap.Failed:
			if entry.State, summary.State = Failed, Failed; touched {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", label, problem.Parse(entry.Reason)))
			}
		case gap.Incomplete && touched && c.change.After.Trust.RequiresValidators():
			failures = errors.Join(failures, fmt.Errorf("%s: the policy's validators cannot see its objects: %w", label, problem.Parse(entry.Reason)))
		}
		if gap.Incomplete && prefix == "" && summary.State == Rendered {
			summary.State = Unknown
		}
		r.Gaps = append(r.Gaps, entry)
	}
	return failures
}

// forPeople matches the files that no objects are made from, unless they lie in a source's own folder.
var forPeople = regexp.MustCompile(`(?i)^(\.[^/]*/|docs?/)|(^|/)(readme[^/]*|license[^/]*|codeowners|\.git[^/]*)$|\.(md|rst|adoc|pdf|png|jpe?g|gif|svg)$`)

// mayFeed reports whether a file may be among the sources of a gap with a folder.
func mayFeed(name, folder string) bool {
	return folder != "" && (!forPeople.MatchString(name) || strings.HasPrefix(name+"/", folder+"/"))
}
