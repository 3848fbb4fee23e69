package install

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/config"
	"github.com/bulkhead/bulkhead/agent/internal/converge"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/images"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// addImages makes the applications' images part of a generation. Their contents go into a store, if one is given.
func (j *Job) addImages(g *converge.Generation, into store.Store) error {
	for _, b := range j.Images {
		if b.Kind != bundle.ForApplication {
			return problem.New("--images takes an application's bundle, and %q is a node's", b.Name).Hint("pass that as --bundle")
		} else if !slices.Contains(b.Architectures(), j.facts.Architecture) {
			return problem.New("the bundle %q is for %s, and this machine is %s", b.Name, strings.Join(b.Architectures(), " and "), j.facts.Architecture).Hint("create it with --arch %s", j.facts.Architecture)
		}
		artifacts := b.For(j.facts.Architecture)
		for _, key := range slices.Sorted(maps.Keys(artifacts)) {
			if reference, isImage := strings.CutPrefix(key, bundle.ImageKey); isImage {
				if err := addImage(g, b, reference, artifacts[key], into); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func addImage(g *converge.Generation, b *bundle.Bundle, reference string, parts bundle.Artifact, into store.Store) error {
	for _, goal := range g.Goals {
		if other, isImage := goal.Spec.(*node.Image); isImage && converge.ImageName(other.Reference) == converge.ImageName(reference) {
			if theirs := g.Artifacts[gather.KeyOf(other, g.Config.Sources)]; theirs != nil && theirs[len(theirs)-1].Digest != parts[len(parts)-1].Digest {
				return problem.New("the bundle %q and %s have different images called %s", b.Name, goal.Step, reference).Hint("give one of them another tag, or leave it out with `bundle create --skip-image`")
			}
			return nil
		}
	}
	for _, part := range parts {
		if into != "" {
			if err := b.Extract(into, part.Blob); err != nil {
				return err
			}
		}
	}
	spec := &node.Image{Reference: reference}
	item, err := json.Marshal(node.Item(reference, spec))
	g.Goals, g.Artifacts[bundle.ImageKey+reference] = append(g.Goals, goals.Goal{Step: "the bundle " + b.Name, Item: item, Spec: spec}), parts
	return err
}

// alwaysPulled returns the images that Pods would pull even when loaded. A version 1 bundle has no such list, so its tags decide.
func (j *Job) alwaysPulled() (pulled []images.Image) {
	for _, b := range j.Images {
		pulled = append(pulled, b.AlwaysPulled...)
		for _, key := range slices.Sorted(maps.Keys(b.Artifacts)) {
			if reference, isImage := strings.CutPrefix(key, bundle.ImageKey); isImage && b.Version == 1 && images.IsLatest(reference) {
				pulled = append(pulled, images.Image{Reference: reference, Object: "a Pod of the bundle"})
			}
		}
	}
	return pulled
}

// Load loads and pins the images that a config would, and changes nothing else.
func (j *Job) Load(ctx context.Context, c node.Config) (r node.Result, err error) {
	journal, unlock, err := j.lock(ctx)
	if err != nil {
		return r, err
	}
	defer unlock()
	if journal.Current == nil {
		return r, errNotInstalled
	} else if err := j.settle(c, config.NeedsNoCluster); err != nil {
		return r, err
	} else if err := j.render(ctx); err != nil {
		return r, err
	}
	j.goals = slices.DeleteFunc(j.goals, func(goal goals.Goal) bool { _, isImage := goal.Spec.(*node.Image); return !isImage })
	g, err := j.generation(ctx, journal, converge.Store)
	if err != nil {
		return r, err
	}
	r.MachineName = c.MachineName
	r.Changes, err = j.run(journal).Preload(ctx, g)
	return r, err
}
