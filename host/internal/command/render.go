package command

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/bulkhead/bulkhead/internal/problem"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
)

// Rendered is what became of one pipeline.
type Rendered struct {
	render.Result
	Pipeline string
	Needs    []string // the pipelines that are applied before it
	Label    string   // what messages about it start with, if there are others
	Err      error
	// Again renders the pipeline again. It works only while its source is open.
	Again func(context.Context) (render.Result, error)
}

// Blame starts an error with the pipeline's label. It returns nil for nil.
func (r *Rendered) Blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%w", r.Label, err)
}

// Chosen returns the objects that a filter chooses. home is the namespace for objects that have none.
func (r *Rendered) Chosen(filter object.Filter, home string) []object.Object {
	return slices.DeleteFunc(r.Objects(), func(o object.Object) bool { return !filter.Chooses(o.ID(), home) })
}

// takeDeliveries adds the delivered objects to the items, and reports the gaps. Its error joins the failures
// of the deliveries.
func (r *Rendered) takeDeliveries(notify func(string)) (failures error) {
	r.Items = r.Annotated()
	for _, d := range r.Deliveries {
		for _, f := range d.Findings {
			if !slices.ContainsFunc(r.Findings, func(said render.Finding) bool { return said.Describe() == f.Describe() }) {
				r.Findings = append(r.Findings, f)
			}
		}
		for _, gap := range d.Gaps {
			if gap.Failed {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", d.ID, problem.Parse(gap.Reason)))
			} else {
				notify(fmt.Sprintf("unknown: %s: %s", d.ID, gap.Reason))
			}
		}
	}
	return failures
}

// Render renders the chosen pipelines of a target side by side. If some fail, it returns all results
// along with the joined errors.
func (o Options) Render(ctx context.Context, rt *render.Runtime, name string, purpose render.Purpose) ([]*Rendered, error) {
	request, err := o.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer request.Source.Close()
	return o.RenderOpen(ctx, rt, request, purpose)
}

// RenderOpen is like [Options.Render], for a request from [Options.Open].
func (o Options) RenderOpen(ctx context.Context, rt *render.Runtime, request render.Request, purpose render.Purpose) (_ []*Rendered, err error) {
	if err := o.SplitEnvironments(ctx, rt, request); err != nil {
		return nil, err
	}
	pipelines := make([]manifest.Pipeline, 1)
	if o.All {
		pipelines, err = request.Source.ChooseAll(o.Source.Pipelines...)
	} else {
		pipelines[0], err = request.Source.Choose(o.Pipeline())
	}
	if err != nil {
		return nil, err
	}
	all, failures := make([]*Rendered, len(pipelines)), make([]error, len(pipelines))
	Each(pipelines, func(i int, p manifest.Pipeline) {
		r, request := &Rendered{Pipeline: p.Name, Needs: request.Source.Manifest.Needs(p)}, request
		if o.All {
			r.Label = manifest.Label(p.Name)
		}
		request.Pipeline, request.Purpose, request.Notify = p, purpose, func(text string) { o.Notify(r.Label + text) }
		r.Again = func(ctx context.Context) (render.Result, error) {
			if o.Place != nil {
				return o.Place.Render(ctx, rt, request)
			}
			return rt.Render(ctx, request)
		}
		if r.Result, r.Err = r.Again(ctx); r.Err == nil && o.Follow != nil {
			r.Err = r.takeDeliveries(request.Notify)
		}
		all[i], failures[i] = r, r.Blame(r.Err)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return all, JoinFailures(failures, "pipelines did not render, so nothing was written")
}

// Each calls do for the items side by side: two for each core, since some wait for the sandbox.
func Each[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait() // none fails
}

// JoinFailures joins errors, of which some may be nil, under a count: "2 of 5 " and what.
func JoinFailures(failures []error, what string) error {
	failed := slices.DeleteFunc(slices.Clone(failures), func(err error) bool { return err == nil })
	if len(failed) > 0 && len(failures) > 1 {
		failed = slices.Insert(failed, 0, fmt.Errorf("%d of %d %s", len(failed), len(failures), what))
	}
	return errors.Join(failed...)
}
