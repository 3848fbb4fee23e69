package converge

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/internal/bundle"
)

// Preloaded are the images of a later generation. A cluster runs its new kube-proxy on Nodes that are
// still, or again, at the old version.
type Preloaded struct {
	// Until is the number of the last generation that they are added to.
	Until  int                        `json:"until"`
	Images map[string]bundle.Artifact `json:"images"` // by reference
}

// isFor reports whether the images are added to a generation. p and g may be nil.
func (p *Preloaded) isFor(g *Generation) bool {
	return p != nil && g != nil && g.Number > 0 && g.Number <= p.Until
}

// addPreloaded adds the preloaded images whose names the generation lacks, and returns them.
func (r *Run) addPreloaded() (added []*wantedUnit) {
	if !r.Journal.Preloaded.isFor(r.Generation) {
		return nil
	}
	const step = "the agent, for the next upgrade"
	for _, reference := range slices.Sorted(maps.Keys(r.Journal.Preloaded.Images)) {
		if thing := "the image " + ImageName(reference); r.steps[thing] == "" {
			r.steps[thing] = step
			added = append(added, &wantedUnit{Goal: goals.Goal{Step: step, Spec: &node.Image{Reference: reference}}, place: r.place, parts: r.Journal.Preloaded.Images[reference]})
		}
	}
	r.units = append(r.units, added...)
	return added
}

// Preload loads and pins the images of a later generation, and leaves the node as it is.
func (r *Run) Preload(ctx context.Context, later *Generation) (_ []node.Change, err error) {
	current, unfinished := r.Journal.Current, r.Journal.Unfinished
	preloaded := &Preloaded{Until: current.Number, Images: map[string]bundle.Artifact{}}
	if previous := r.Journal.Previous; previous != nil {
		preloaded.Until = max(preloaded.Until, previous.Number)
	}
	for _, goal := range later.Goals {
		if spec, isImage := goal.Spec.(*node.Image); isImage {
			preloaded.Images[spec.Reference] = later.Artifacts[gather.KeyOf(spec, later.Config.Sources)]
		}
	}
	r.Journal.Preloaded = preloaded
	if r.wanted, err = compile(current, r.chooseSlot(current)); err != nil {
		return nil, err
	}
	images := &images{Run: r}
	for _, u := range r.addPreloaded() {
		if err = images.load(ctx, u); err != nil {
			break
		}
	}
	r.Journal.Unfinished = unfinished
	return r.changes, errors.Join(err, r.Journal.Save())
}
