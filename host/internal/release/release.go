// Package release renders a source for a set in a cluster. Its steps can then learn of the set and the
// cluster, look objects up, and make random values that last.
package release

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Place says which set a render is for.
type Place struct {
	// Connect is called only if a step asks about the set.
	Connect func(provenance.Destination) (cluster.Site, error)
	// ForDigest also renders what the digest of a plan needs.
	ForDigest bool
}

// maxRenders bounds the renders of one source. A deterministic source needs fewer.
const maxRenders = 16

// Render first renders as the set's last revision did. If that gives the same objects, the run is a
// repeat. If not, and they depend on the revision, it renders for the next one.
func (p Place) Render(ctx context.Context, rt *render.Runtime, request render.Request) (render.Result, error) {
	var view *cluster.View
	var connected, known provenance.Destination
	request.Downloads = cmp.Or(request.Downloads, new(remote.Memo))
	request.Facts.Set = func(ctx context.Context, to provenance.Destination) (render.Set, error) {
		if view != nil {
			return view, nil
		} else if connected = to; known.Clusters != nil {
			connected = known
		}
		site, err := p.Connect(connected)
		if err != nil {
			return nil, err
		} else if view, err = cluster.OpenView(ctx, site); err != nil {
			return nil, err
		}
		return view, nil
	}
	modules := 0
	for range maxRenders {
		result, err := rt.Render(ctx, request)
		if modules += result.ModulesRun; view == nil || ctx.Err() != nil {
			return result, err
		} else if known = result.Destination; err == nil && !slices.Equal(known.Clusters, connected.Clusters) {
			view = nil // a step has named the cluster since
			continue
		}
		objects := result.Objects()
		next, release := view.Settle(objects, result.Seeded, err)
		if next != nil {
			view = next
			continue
		} else if result.ModulesRun = modules; err != nil {
			return result, err
		}
		for i := range objects {
			result.Items[i].Object = objects[i]
		}
		result.Secrets.LearnValues(view.Shares()...)
		settled := view
		if view = settled.Unseeded(); p.ForDigest && result.Random {
			others, _ := standIns(ctx, rt, request) // if that fails, so does the render for the digest
			learnRandom(result.Secrets, objects, others)
		}
		if result.Release, view = release, settled.StandIn(); p.ForDigest && view != nil {
			release.StandIns, err = standIns(ctx, rt, request)
		}
		return result, err
	}
	return render.Result{}, problem.New("the objects are still changing after %d renders", maxRenders).Hint("look for a Secret whose namespace is a random value")
}

func standIns(ctx context.Context, rt *render.Runtime, request render.Request) ([]object.Object, error) {
	request.Purpose, request.Trace = render.Compare, false
	result, err := rt.Render(ctx, request)
	return result.Objects(), err
}

// learnRandom masks the lines that another seed does not give, outside the metadata, where they are names and checksums.
func learnRandom(masker *secret.Masker, objects, unseeded []object.Object) {
	eachLine := func(objects []object.Object, visit func(line string)) {
		for _, obj := range objects {
			body, _ := object.Decode(obj.JSON) // an Object holds valid JSON
			secret.Walk(body, func(path []string, value string) {
				for line := range strings.Lines(value) {
					if !slices.Contains(path, "metadata") {
						visit(strings.TrimSpace(line))
					}
				}
			})
		}
	}
	fixed := map[string]bool{}
	for _, obj := range objects {
		fixed[obj.Name] = true
	}
	eachLine(unseeded, func(line string) { fixed[line] = true })
	eachLine(objects, func(line string) {
		if unseeded != nil && !fixed[line] {
			masker.LearnValues(line)
		}
	})
}
