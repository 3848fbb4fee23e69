// Package review says what a change to a project does to its objects, and to what its
// plugins may do. It needs no cluster.
package review

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/inventory"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/objectdiff"
	"github.com/bulkhead/bulkhead/host/internal/only"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/secret"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
)

// Options say what to compare. Base must be set.
type Options struct {
	workspace.Options
	All        bool
	Patterns   []string // with All, of the pipelines
	Only       only.Filter
	Namespaces pipeline.Namespaces
}

// Review is what a change does. No value of a Secret is in it.
type Review struct {
	Base      string      `json:"base"` // the commit
	Grants    []Setting   `json:"grants"`
	Pins      []Setting   `json:"pins"`
	Pipelines []*Pipeline `json:"pipelines"`
	// Ignored are the files that were read and that git ignores. Both sides have them as they are now.
	Ignored []string `json:"ignored,omitempty"`
}

// Pipeline is what the change does to one pipeline's objects.
type Pipeline struct {
	Name      string   `json:"name"`
	Changes   []Change `json:"changes"` // deletions first
	Unchanged int      `json:"unchanged"`
	Note      string   `json:"note,omitempty"`
	Error     string   `json:"error,omitempty"`

	Findings []pipeline.Finding `json:"findings,omitempty"`

	before, after side
}

// side is a pipeline's render at the base, or in the work tree.
type side struct {
	manifest.Pipeline
	pipeline.Outcome
	objects   []resource.Object
	encrypted map[string][]byte
	err       error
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

	id resource.ID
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

// Differs reports whether the change does anything.
func (r *Review) Differs() bool {
	return len(r.Grants)+len(r.Pins) > 0 || slices.ContainsFunc(r.Pipelines, func(p *Pipeline) bool { return len(p.Changes) > 0 })
}

// comparison is one call of Compare.
type comparison struct {
	Options
	change *workspace.Change
	masker secret.Masker // one for all, since a value may move between pipelines
}

// Compare renders the base and the checkout. If some pipelines fail, it returns the
// review beside their errors.
func Compare(ctx context.Context, target string, options Options) (_ *Review, err error) {
	c := &comparison{Options: options}
	if c.change, err = workspace.OpenChange(ctx, target, options.Options); err != nil {
		return nil, err
	}
	defer c.change.Close()
	names, err := c.choose()
	if err != nil {
		return nil, err
	}
	r := &Review{Base: c.change.Commit}
	for _, name := range names {
		r.Pipelines = append(r.Pipelines, &Pipeline{Name: name, Changes: []Change{}})
	}

	// The base goes first, since what it reads decides what the head may.
	basePins, err := pinsOf(c.change.Base)
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", c.Base, err)
	}
	var implicit side
	if c.change.AddsManifest() {
		implicit = c.render(ctx, c.change.Base, "")
	} else {
		eachPipeline(r, func(p *Pipeline) { p.before = c.render(ctx, c.change.Base, p.Name) })
	}
	headPins, err := pinsOf(c.change.Head)
	if err != nil {
		return nil, err
	}
	if eachPipeline(r, func(p *Pipeline) { p.after = c.render(ctx, c.change.Head, p.Name) }); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if c.change.AddsManifest() {
		c.shareOut(r, implicit)
	}

	// Only now is every Secret known.
	var failures error
	for _, p := range r.Pipelines {
		if err := c.conclude(p); err != nil {
			p.Error = c.masker.Mask(err.Error())
			failures = errors.Join(failures, errors.New(p.Label()+p.Error))
		}
	}
	r.Grants, r.Pins, r.Ignored = c.compareGrants(r, names), c.comparePins(r, basePins, headPins), c.change.Ignored()
	slices.SortStableFunc(r.Pipelines, func(a, b *Pipeline) int { return min(b.count(Delete), 1) - min(a.count(Delete), 1) })
	return r, cmp.Or(failures, c.Only.Check())
}

func eachPipeline(r *Review, do func(*Pipeline)) {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, p := range r.Pipelines {
		group.Go(func() error { do(p); return nil })
	}
	_ = group.Wait() // each pipeline holds its own error
}

// choose returns the pipelines to compare. One of them, or a variable, need be known to
// only one side.
func (c *comparison) choose() (names []string, err error) {
	sides := c.change.Sides()
	if c.change.AddsManifest() {
		sides = sides[:1]
	}
	for _, name := range slices.Sorted(maps.Keys(c.Vars)) {
		unknown := func(w *workspace.Workspace) error { return w.Manifest.CheckGiven(map[string]string{name: ""}) }
		if err := unknown(sides[0]); err != nil && unknown(sides[len(sides)-1]) != nil {
			return nil, err
		}
	}
	patterns := c.Patterns
	if len(patterns) == 0 {
		patterns = []string{c.Pipeline}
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

func (c *comparison) render(ctx context.Context, w *workspace.Workspace, name string) (s side) {
	if w == nil || w.Manifest.Pipelines[name].Steps == nil {
		return s
	}
	if s.Pipeline, s.err = w.Choose(name); s.err != nil {
		return s
	}
	job := w.Job(s.Pipeline)
	job.Masker, job.Facts.Namespaces = &c.masker, c.Namespaces
	s.Outcome, s.err = w.Run(ctx, job)
	s.objects, s.encrypted = s.Objects(), job.Encrypted()
	return s
}

// shareOut gives the pipelines of a new manifest the objects that the target had without one. If all
// pipelines are compared, what none of them has is deleted. A base that does not render had no objects.
func (c *comparison) shareOut(r *Review, implicit side) {
	taken := map[resource.ID]bool{}
	for _, p := range r.Pipelines {
		p.before.Namespace = p.after.Namespace
		has := map[resource.ID]bool{}
		for _, object := range p.after.objects {
			has[object.ID()], taken[object.ID()] = true, true
		}
		p.before.objects = slices.DeleteFunc(slices.Clone(implicit.objects), func(o resource.Object) bool { return !has[o.ID()] })
	}
	left := slices.DeleteFunc(implicit.objects, func(o resource.Object) bool { return taken[o.ID()] })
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
	for _, log := range head.Logs {
		c.Notify(p.Label() + c.masker.Mask(log))
	}
	p.Findings = head.Findings
	for i := range p.Findings {
		p.Findings[i].Message = c.masker.Mask(p.Findings[i].Message)
	}
	switch {
	case head.err != nil:
		return head.err
	case base.err != nil:
		return fmt.Errorf("at %s: %w", c.Base, base.err)
	case base.ApplySet != "" && (base.ApplySet != head.ApplySet || base.Namespace != head.Namespace || base.Context != head.Context):
		p.Note = fmt.Sprintf("nothing will prune the set %s any more; `bulkhead delete` removes it", base.ApplySet)
	}
	return c.compareObjects(p)
}

func (c *comparison) compareObjects(p *Pipeline) error {
	pairs := map[resource.ID][2]resource.Object{}
	for i, s := range []side{p.before, p.after} {
		for _, object := range s.objects {
			if id := object.ID(); c.Only.Chooses(id, s.Namespace) {
				if id.Namespace == s.Namespace && p.before.Namespace == p.after.Namespace { // to name it changes nothing
					id.Namespace = ""
				}
				pair := pairs[id]
				pair[i] = object
				pairs[id] = pair
			}
		}
	}
	for _, pair := range pairs {
		change, err := c.compareObject(pair[0], pair[1])
		if err != nil {
			return err
		} else if change.Action == "" {
			p.Unchanged++
		} else {
			p.Changes = append(p.Changes, change)
		}
	}
	slices.SortFunc(p.Changes, func(a, b Change) int {
		return cmp.Or(slices.Index(actions, a.Action)-slices.Index(actions, b.Action), inventory.CompareIDs(a.id, b.id))
	})
	return nil
}

// compareObject returns a change with no action if there is none.
func (c *comparison) compareObject(before, after resource.Object) (_ Change, err error) {
	if bytes.Equal(before.JSON, after.JSON) {
		return Change{}, nil
	}
	sides := [2]objectdiff.Side{{Label: "base"}, {Label: "changed"}}
	for i, object := range []resource.Object{before, after} {
		if object.JSON != nil {
			if sides[i].Object, err = resource.Decode(object.JSON); err != nil {
				return Change{}, err
			}
		}
	}
	action, o := Update, after
	switch {
	case reflect.DeepEqual(sides[0].Object, sides[1].Object): // keys were reordered
		return Change{}, nil
	case after.JSON == nil:
		action, o = Delete, before
	case before.JSON == nil:
		action = Create
	}
	diff, err := objectdiff.Unified(&c.masker, o.ID(), sides[0], sides[1])
	return Change{action, o.APIVersion, o.Kind, o.Namespace, o.Name, o.Source, diff, o.ID()}, err
}
