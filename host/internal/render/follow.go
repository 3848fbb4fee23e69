package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// The limits on following.
const (
	maxDeliveries    = 10_000
	maxDeliveryDepth = 32
	maxAttempts      = 8 // for one object, while what it looks up keeps changing
	maxFollowTime    = 30 * time.Minute
	followOutputs    = 4 // the size of all objects, as a multiple of one plugin's output limit
)

// readers has the name of the built-in that follows each kind.
var readers = sync.OnceValue(func() map[object.ID]string {
	byKind := map[object.ID]string{}
	for _, name := range builtin.Names {
		info, _ := builtin.Describe(name) // a step that uses the plugin reports the error
		for _, kind := range info.Descriptor.Follows {
			kind, group, _ := strings.Cut(kind, ".")
			byKind[object.ID{Group: group, Kind: kind}] = name
		}
	}
	return byKind
})

func readerOf(id object.ID) string { return readers()[object.ID{Group: id.Group, Kind: id.Kind}] }

// follow adds what each delivery object produces, in rounds. A reader can look up all that earlier rounds
// have made, and is run again if that changes. So the result does not depend on the order within a round.
func (r *run) follow(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxFollowTime, problem.Limit.New("following took longer than the limit of %s", maxFollowTime))
	defer cancel()
	own, done := r.result.Objects(), map[object.ID]*Delivery{}
	for {
		reached, known, err := r.survey(own, done)
		if err != nil {
			return err
		}
		// What has rendered with the wrong inputs goes first, since its children may be wrong too.
		var stale, fresh []*Delivery
		for _, d := range reached {
			if last := done[d.ID]; last == nil {
				fresh = append(fresh, d)
			} else if d.attempts = last.attempts; d.attempts <= maxAttempts && (!bytes.Equal(last.input, d.input) || !known.answersAs(last.lookups)) {
				stale = append(stale, d)
			}
		}
		if len(stale) > 0 {
			fresh = stale
		} else if len(fresh) == 0 {
			r.settle(reached, done, known)
			return nil
		}
		r.openCache()
		var running errgroup.Group
		running.SetLimit(2 * runtime.GOMAXPROCS(0))
		var output atomic.Int64
		for _, d := range fresh {
			done[d.ID] = d
			running.Go(func() error {
				r.deliver(ctx, d, known)
				if known.size+size.Bytes(output.Add(int64(sizeOf(d.Objects)))) > followOutputs*r.listLimit() {
					cancel()
					return raiseOutput(fmt.Errorf("the delivered objects pass %d times the output limit of %s", followOutputs, r.listLimit()))
				}
				return nil
			})
		}
		if err := cmp.Or(running.Wait(), context.Cause(ctx)); err != nil {
			return err
		}
	}
}

func sizeOf(objects []object.Object) (total size.Bytes) {
	for _, obj := range objects {
		total += size.Bytes(len(obj.JSON))
	}
	return total
}

// survey returns the delivery objects that the list leads to as far as it is rendered, parents first, and all objects so far.
func (r *run) survey(own []object.Object, done map[object.ID]*Delivery) (reached []*Delivery, _ *knownObjects, _ error) {
	known, byID := newKnownObjects(), map[object.ID]*Delivery{}
	add := func(objects []object.Object, parent *Delivery) {
		for _, obj := range objects {
			id := obj.ID()
			if known.add(id, obj, parent); readerOf(id) == "" || obj.IsLocal() {
				continue
			}
			id.Namespace = cmp.Or(id.Namespace, r.Facts.Namespace, r.Pipeline.Namespace)
			switch d, input := byID[id], readerInput(obj, id); {
			case d == nil:
				d = &Delivery{ID: id, Parent: parent, input: input, listed: parent == nil, source: obj.Source}
				byID[id], reached = d, append(reached, d)
			case d.listed && isSameFile(d.source, obj.Source): // its controller sees it as a parent has patched it
				d.input, d.listed = input, false
			case !bytes.Equal(d.input, input):
				d.rival = parent
			}
		}
	}
	add(own, nil)
	for i := 0; i < len(reached); i++ {
		if len(reached) > maxDeliveries {
			return nil, nil, problem.Limit.New("there are more than the limit of %d delivery objects", maxDeliveries).Hint("look for one that makes others without end")
		} else if last := done[reached[i].ID]; last != nil {
			add(last.Objects, reached[i])
		}
	}
	return reached, known, nil
}

// isSameFile allows for a delivery that reads another copy of the repository, and for a list that comes from no file.
func isSameFile(listed, delivered string) bool {
	return path.Ext(listed) == "" || strings.Contains("/"+delivered, "/"+listed)
}

// settle puts the deliveries in the result. A file that one of them delivers is no longer the list's own.
func (r *run) settle(reached []*Delivery, done map[object.ID]*Delivery, known *knownObjects) {
	type written struct {
		object.ID
		source string
	}
	delivered := map[written]bool{}
	for _, d := range reached {
		if d.outcome = done[d.ID].outcome; d.rival != nil {
			d.addGap(fmt.Sprintf("%s delivers it too, with another spec, which is not followed", d.rival.ID), abi.Gap{Folder: "."})
		}
		for _, doubt := range known.doubts(d.lookups) {
			d.addGap(doubt, abi.Gap{Folder: "."})
		}
		for _, obj := range d.Objects {
			delivered[written{obj.ID(), obj.Source}] = true
		}
	}
	r.result.Deliveries = reached
	r.result.Items = slices.DeleteFunc(r.result.Items, func(item object.Item) bool { return delivered[written{item.ID(), item.Source}] })
}

// withKustomizations adds a step for each kustomization under a plain folder that is followed, as Flux does.
func (r *run) withKustomizations(ctx context.Context, rest []*step) ([]*step, error) {
	var steps []*step
	for _, dir := range r.seen.kustomizations {
		s := &step{label: files.FromRoot(dir) + " (kustomize)"}
		config := map[string]any{"path": files.Relative(r.Source.Target.Dir, dir), "loadRestrictor": "LoadRestrictionsNone"}
		if err := r.prepareStep(ctx, s, manifest.Step{Use: "kustomize", Implicit: true, Config: config}); err != nil {
			return nil, fmt.Errorf("%s: %w", s.label, err)
		}
		steps = append(steps, s)
	}
	r.seen.kustomizations = nil
	return append(steps, rest...), nil
}
