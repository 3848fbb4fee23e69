// Package review says what a change to a project does to its objects, and to what its
// plugins may do. It needs no cluster.
package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Review is what a change does. No value of a Secret is in it.
type Review struct {
	Base      string      `json:"base"` // the commit
	Grants    []Setting   `json:"grants"`
	Pins      []Setting   `json:"pins"`
	Pipelines []*Pipeline `json:"pipelines"`
	// Ignored are the files that were read and that git ignores. Both sides have them as they are now.
	Ignored []string `json:"ignored,omitempty"`
	// Gaps are what is not known of the delivered objects. Those that the change may reach come first.
	Gaps []Gap `json:"gaps,omitempty"`
	// Assumed lists the assumptions made while rendering the delivered objects.
	Assumed []string `json:"assumed,omitempty"`
}

// Pipeline is what the change does to one pipeline's objects.
type Pipeline struct {
	Name      string   `json:"name"`
	Changes   []Change `json:"changes"` // deletions first
	Unchanged int      `json:"unchanged"`
	Note      string   `json:"note,omitempty"`
	Error     string   `json:"error,omitempty"`

	Deliveries []Delivery `json:"deliveries,omitempty"`

	Findings []render.Finding `json:"findings,omitempty"`
	Logs     []string         `json:"-"`

	before, after side
	upgrade       *Pipeline // the same as an upgrade, if a step may tell that from an install
}

// side is a pipeline's render at the base, or in the work tree.
type side struct {
	manifest.Pipeline
	result  render.Result
	objects []object.Object
	err     error
}

// Change is one object that differs.
type Change struct {
	Action     Action `json:"action"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	Source     string `json:"source,omitempty"`
	Diff       string `json:"diff"`
	// DeliveredBy names the delivery object. It is empty for the pipeline's own objects.
	DeliveredBy string `json:"deliveredBy,omitempty"`

	id object.ID
	// edit is the same for changes that set the same fields in the same way.
	edit string
}

// Action is what becomes of an object.
type Action string

// The actions.
const (
	Delete Action = "delete"
	Create Action = "create"
	Update Action = "update"
)

var actions = []Action{Delete, Create, Update}

// Differs reports whether the change does anything, or may.
func (r *Review) Differs() bool {
	return len(r.Grants)+len(r.Pins) > 0 || len(r.Gaps) > 0 && r.Gaps[0].Reached || slices.ContainsFunc(r.Pipelines, func(p *Pipeline) bool { return len(p.Changes) > 0 })
}

// comparison is one call of Compare.
type comparison struct {
	command.Options
	base    string
	only    object.Filter
	change  *command.Change
	runtime render.Runtime
	files   func() ([]string, error) // lists the files that the change edits
	masker  secret.Masker            // shared by all pipelines, since a value may move between pipelines
}

// Compare renders the base and the checkout. If some pipelines fail, it returns the
// review beside their errors.
func Compare(ctx context.Context, target, base string, options command.Options, only object.Filter) (_ *Review, err error) {
	if options.Trace {
		return nil, problem.New("--trace follows one render, and a review has two").Hint("use it with `bulkhead render`")
	}
	c := &comparison{Options: options, base: base, only: only}
	defer c.runtime.Close()
	if c.change, err = options.OpenChange(ctx, target, base); err != nil {
		return nil, err
	}
	defer c.change.Close()
	c.files = sync.OnceValues(c.change.Files)
	for _, request := range []render.Request{c.change.Before, c.change.After} {
		if err := options.SplitEnvironments(ctx, &c.runtime, request); err != nil {
			return nil, err
		}
	}
	names, err := c.choose()
	if err != nil {
		return nil, err
	}
	r := &Review{Base: c.change.Commit}
	for _, name := range names {
		r.Pipelines = append(r.Pipelines, &Pipeline{Name: name, Changes: []Change{}})
	}

	// The base goes first, since what it reads decides what the head may read.
	basePins, err := pinsOf(c.change.Base)
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", c.base, err)
	}
	var implicit side
	if c.change.AddsManifest() {
		implicit = c.render(ctx, c.change.Before, "")
	} else {
		command.Each(r.Pipelines, func(_ int, p *Pipeline) { p.before = c.render(ctx, c.change.Before, p.Name) })
	}
	headPins, err := pinsOf(c.change.Head)
	if err != nil {
		return nil, err
	}
	if command.Each(r.Pipelines, func(_ int, p *Pipeline) { p.after = c.render(ctx, c.change.After, p.Name) }); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.change.AddsManifest() {
		c.shareOut(r, implicit)
	}
	command.Each(r.Pipelines, func(_ int, p *Pipeline) { c.renderUpgrade(ctx, p) })

	// Only now is every Secret known.
	var failures error
	for _, p := range r.Pipelines {
		if err := problem.Mask(c.conclude(p), c.masker.Mask); err != nil {
			p.Error, failures = problem.Format(err), errors.Join(failures, fmt.Errorf("%s%w", p.Label(), err))
		} else {
			failures = errors.Join(failures, c.compareDeliveries(r, p))
		}
	}
	r.sortGaps()
	r.Grants, r.Pins, r.Ignored = c.compareGrants(r, names), c.comparePins(r, basePins, headPins), c.change.Ignored()
	slices.SortStableFunc(r.Pipelines, func(a, b *Pipeline) int { return min(b.count(Delete), 1) - min(a.count(Delete), 1) })
	return r, cmp.Or(failures, c.only.Check())
}

// choose returns the pipelines to compare. A pipeline or a variable may exist on only one side.
func (c *comparison) choose() (names []string, err error) {
	sides := c.change.Sides()
	if c.change.AddsManifest() {
		sides = sides[:1]
	}
	for _, name := range slices.Sorted(maps.Keys(c.Source.Vars)) {
		unknown := func(w *source.Source) error { return w.Manifest.CheckGiven(map[string]string{name: ""}) }
		if err := unknown(sides[0]); err != nil && unknown(sides[len(sides)-1]) != nil {
			return nil, err
		}
	}
	patterns := c.Source.Pipelines
	if len(patterns) == 0 {
		patterns = []string{""}
	}
	for _, pattern := range patterns {
		chosen := len(names)
		for _, side := range sides {
			if _, known := side.Manifest.Pipelines[pattern]; known && !c.All {
				names = append(names, pattern)
			} else if c.All || pattern == "" && len(sides[0].Manifest.Pipelines) == 1 {
				found, _ := side.Manifest.Ordered(pattern) // a malformed pattern finds none
				names = append(names, found...)
			}
		}
		if len(names) == chosen {
			_, err = sides[0].Choose(pattern)
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func (c *comparison) render(ctx context.Context, request render.Request, name string) (s side) {
	if request.Source == nil || request.Source.Manifest.Pipelines[name].Steps == nil {
		return s
	}
	if s.Pipeline, s.err = request.Source.Choose(name); s.err != nil {
		return s
	}
	request.Pipeline = s.Pipeline
	s.result, s.err = c.runtime.Render(ctx, request)
	s.objects = s.result.Objects()
	c.masker.LearnFrom(s.result.Secrets)
	return s
}

// shareOut gives the pipelines of a new manifest the objects that the target had without one. If all
// pipelines are compared, what none of them has is deleted. A base that does not render had no objects.
func (c *comparison) shareOut(r *Review, implicit side) {
	taken := map[object.ID]bool{}
	for _, p := range r.Pipelines {
		p.before.Namespace = p.after.Namespace
		has := map[object.ID]bool{}
		for _, obj := range p.after.objects {
			has[obj.ID()], taken[obj.ID()] = true, true
		}
		p.before.objects = slices.DeleteFunc(slices.Clone(implicit.objects), func(o object.Object) bool { return !has[o.ID()] })
		p.before.result.Deliveries = slices.DeleteFunc(slices.Clone(implicit.result.Deliveries), func(d *render.Delivery) bool {
			return len(r.Pipelines) > 1 && !slices.ContainsFunc(p.after.result.Deliveries, func(now *render.Delivery) bool { return now.ID == d.ID })
		})
	}
	left := slices.DeleteFunc(implicit.objects, func(o object.Object) bool { return taken[o.ID()] })
	whole := len(r.Pipelines) == len(c.change.Head.Manifest.Pipelines) && !slices.ContainsFunc(r.Pipelines, func(p *Pipeline) bool { return p.after.err != nil })
	switch {
	case !whole || len(left) == 0:
	case len(r.Pipelines) == 1:
		r.Pipelines[0].before.objects = append(r.Pipelines[0].before.objects, left...)
	default:
		r.Pipelines = append(r.Pipelines, &Pipeline{Changes: []Change{}, before: side{objects: left}})
	}
}

// conclude compares a pipeline's two renders.
func (c *comparison) conclude(p *Pipeline) error {
	base, head := p.before, p.after
	for _, log := range head.result.Logs {
		p.Logs = append(p.Logs, c.masker.Mask(log))
	}
	for _, f := range head.result.Findings {
		f.Message, f.Field = c.masker.Mask(f.Message), c.masker.Mask(f.Field)
		p.Findings = append(p.Findings, f)
	}
	switch {
	case head.err != nil:
		return head.err
	case base.err != nil:
		return fmt.Errorf("at %s: %w", c.base, base.err)
	case base.ApplySet != "" && (base.ApplySet != head.ApplySet || base.Namespace != head.Namespace || base.Context != head.Context):
		p.Note = fmt.Sprintf("nothing will prune the set %s any more; `bulkhead delete` removes it", base.ApplySet)
	}
	if err := (differ{&c.masker, c.only, [2]string{"base", "changed"}}).compareObjects(p); err != nil {
		return err
	}
	return c.addUpgrade(p)
}
