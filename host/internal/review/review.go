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
	"sync"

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
	All        bool // Pipeline is then a pattern
	Only       only.Filter
	Namespaces func(context.Context) (map[string]map[string]string, error)
}

// Review is what a change does. No value of a Secret is in it.
type Review struct {
	Base      string      `json:"base"` // the commit
	Grants    []Setting   `json:"grants"`
	Pins      []Setting   `json:"pins"`
	Pipelines []*Pipeline `json:"pipelines"`
}

// Pipeline is what the change does to one pipeline's objects.
type Pipeline struct {
	Name      string   `json:"name"`
	Changes   []Change `json:"changes"` // deletions first
	Unchanged int      `json:"unchanged"`
	Note      string   `json:"note,omitempty"`
	Error     string   `json:"error,omitempty"`

	Findings []pipeline.Finding `json:"findings,omitempty"`

	before, after []resource.Object
	homes         [2]string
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

// comparison is one call of Compare. A side is nil where the target is not there.
type comparison struct {
	Options
	base, head *workspace.Workspace
	masker     secret.Masker // one for all, since a value may move between pipelines
}

// Compare renders the base and the checkout. If some pipelines fail, it returns the
// review beside their errors.
func Compare(ctx context.Context, target string, options Options) (*Review, error) {
	c := &comparison{Options: options}
	var baseErr, headErr error
	var opening sync.WaitGroup
	opening.Go(func() { c.base, baseErr = workspace.OpenBase(ctx, target, c.Options.Options) })
	c.head, headErr = workspace.Open(ctx, target, c.Options.Options)
	opening.Wait()
	for _, side := range c.sides() {
		defer side.Close()
	}
	switch {
	case headErr != nil && (c.base == nil || !errors.Is(headErr, workspace.ErrNoTarget)):
		return nil, headErr
	case baseErr != nil && !errors.Is(baseErr, workspace.ErrNoTarget):
		return nil, fmt.Errorf("at %s: %w", c.Base, baseErr)
	}

	r := &Review{Base: c.sides()[0].Commit}
	names, err := c.choose()
	if err != nil {
		return nil, err
	}
	r.Grants = compareSettings(grantsOf(c.base, names), grantsOf(c.head, names))
	if r.Pins, err = c.comparePins(); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	failures := make([]error, len(names))
	for i, name := range names {
		p := &Pipeline{Name: name, Changes: []Change{}}
		r.Pipelines = append(r.Pipelines, p)
		group.Go(func() error { failures[i] = c.render(ctx, p); return nil })
	}
	if _ = group.Wait(); ctx.Err() != nil { // failures holds the errors
		return nil, context.Cause(ctx)
	}

	// Only now is every Secret known.
	for i, p := range r.Pipelines {
		if failures[i] == nil {
			failures[i] = c.compareObjects(p)
		}
		for i := range p.Findings {
			p.Findings[i].Message = c.masker.Mask(p.Findings[i].Message)
		}
		if failures[i] != nil {
			p.Error = c.masker.Mask(failures[i].Error())
			failures[i] = errors.New(p.Label() + p.Error)
		}
	}
	slices.SortStableFunc(r.Pipelines, func(a, b *Pipeline) int { return min(b.count(Delete), 1) - min(a.count(Delete), 1) })
	return r, cmp.Or(errors.Join(failures...), c.Only.Check())
}

func (c *comparison) sides() []*workspace.Workspace {
	return slices.DeleteFunc([]*workspace.Workspace{c.head, c.base}, func(w *workspace.Workspace) bool { return w == nil })
}

// choose returns the pipelines to compare. One of them, or a variable, need be known to
// only one side.
func (c *comparison) choose() (names []string, err error) {
	sides := c.sides()
	for _, name := range slices.Sorted(maps.Keys(c.Vars)) {
		unknown := func(w *workspace.Workspace) error { return w.Manifest.CheckGiven(map[string]string{name: ""}) }
		if err := unknown(sides[0]); err != nil && unknown(sides[len(sides)-1]) != nil {
			return nil, err
		}
	}
	for _, side := range sides {
		if _, known := side.Manifest.Pipelines[c.Pipeline]; known && !c.All {
			names = append(names, c.Pipeline)
		} else if c.All || c.Pipeline == "" && len(sides[0].Manifest.Pipelines) == 1 {
			found, _ := side.Manifest.Ordered(c.Pipeline) // a malformed pattern finds none
			names = append(names, found...)
		}
	}
	if len(names) == 0 {
		_, err = sides[0].Choose(c.Pipeline)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

func (c *comparison) render(ctx context.Context, p *Pipeline) error {
	// In turn, so that the second finds in the cache what the change left alone.
	after, head, err := c.renderSide(ctx, c.head, p.Name)
	for _, log := range after.Logs {
		c.Notify(p.Label() + log)
	}
	if p.Findings = after.Findings; err != nil {
		return err
	}
	before, base, err := c.renderSide(ctx, c.base, p.Name)
	if err != nil {
		return fmt.Errorf("at %s: %w", c.Base, err)
	}
	p.before, p.after, p.homes = before.Objects(), after.Objects(), [2]string{base.Namespace, head.Namespace}
	if base.Steps != nil && base.ApplySet != "" && (base.ApplySet != head.ApplySet || base.Namespace != head.Namespace || base.Context != head.Context) {
		p.Note = fmt.Sprintf("nothing will prune the set %s any more; `bulkhead delete` removes it", base.ApplySet)
	}
	return nil
}

func (c *comparison) renderSide(ctx context.Context, w *workspace.Workspace, name string) (outcome pipeline.Outcome, p manifest.Pipeline, err error) {
	if w == nil || w.Manifest.Pipelines[name].Steps == nil {
		return outcome, p, nil
	}
	if p, err = w.Choose(name); err != nil {
		return outcome, p, err
	}
	job := w.Job(p)
	job.Masker, job.Facts.Namespaces = &c.masker, c.Namespaces
	outcome, err = w.Run(ctx, job)
	return outcome, p, err
}

func (c *comparison) compareObjects(p *Pipeline) error {
	pairs := map[resource.ID][2]resource.Object{}
	for side, objects := range [][]resource.Object{p.before, p.after} {
		for _, object := range objects {
			if id := object.ID(); c.Only.Chooses(id, p.homes[side]) {
				if id.Namespace == p.homes[side] && p.homes[0] == p.homes[1] { // to name it changes nothing
					id.Namespace = ""
				}
				pair := pairs[id]
				pair[side] = object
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
