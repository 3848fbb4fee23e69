package review

import (
	"cmp"
	"strings"
)

// group is one change, with every place in which it occurs. Its diff comes from the first place.
type group struct {
	Action Action
	Diff   string
	Places []place
}

type place struct {
	// Owner is the pipeline and the delivery object, as far as there are any.
	Owner, Object string
}

func (p place) String() string { return strings.TrimPrefix(p.Owner+": "+p.Object, ": ") }

func (p *Pipeline) owner(delivery string) string { return strings.TrimSuffix(p.Label()+delivery, ": ") }

// groups returns the changes, with deletions first.
func (r *Review) groups() (groups []*group) {
	byEdit := map[string]*group{}
	for _, action := range actions {
		for _, p := range r.Pipelines {
			for _, c := range p.Changes {
				if c.Action != action {
					continue
				}
				key := c.edit + "\n"
				if action != Update {
					key += c.Diff
				}
				if byEdit[key] == nil {
					byEdit[key] = &group{Action: action, Diff: c.Diff}
					groups = append(groups, byEdit[key])
				}
				byEdit[key].Places = append(byEdit[key].Places, place{p.owner(c.DeliveredBy), c.id.String()})
			}
		}
	}
	return groups
}

// application is a row of the summary: a delivery object, or a pipeline's own objects.
type application struct {
	Delivery
	Owner string
}

// applications returns the rows that change or are not rendered, and then the other rows.
func (r *Review) applications() (notable, quiet []application) {
	for _, p := range r.Pipelines {
		own := Delivery{State: Rendered, Deleted: p.count(Delete), Created: p.count(Create), Updated: p.count(Update), Unchanged: p.Unchanged}
		for _, d := range p.Deliveries {
			own.Deleted, own.Created, own.Updated, own.Unchanged = own.Deleted-d.Deleted, own.Created-d.Created, own.Updated-d.Updated, own.Unchanged-d.Unchanged
		}
		if p.Error != "" {
			own.State = Failed
		}
		for _, d := range append([]Delivery{own}, p.Deliveries...) {
			if row := (application{d, p.owner(d.Name)}); d.changed() || d.State != Rendered {
				notable = append(notable, row)
			} else {
				quiet = append(quiet, row)
			}
		}
	}
	return notable, quiet
}

// Title is what the row is called.
func (a application) Title() string { return cmp.Or(a.Owner, "the target") }
