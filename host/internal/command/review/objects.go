package review

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/diff"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
)

// differ compares lists of objects.
type differ struct {
	masker *secret.Masker
	only   object.Filter
	labels [2]string
}

// CompareLists compares two lists of objects. namespace is the default for objects that have none.
func CompareLists(masker *secret.Masker, namespace string, labels [2]string, before, after []object.Object) (*Pipeline, error) {
	home := manifest.Pipeline{Namespace: namespace}
	p := &Pipeline{Changes: []Change{}, before: side{Pipeline: home, objects: before}, after: side{Pipeline: home, objects: after}}
	return p, differ{masker: masker, labels: labels}.compareObjects(p)
}

func (c differ) compareObjects(p *Pipeline) error {
	type key struct {
		object.ID
		source string // tells repeated IDs apart: the file of local config, or a hook's events
	}
	pairs, repeats := map[key][2]object.Object{}, map[object.ID]bool{}
	for _, s := range []side{p.before, p.after} {
		seen := map[object.ID]bool{}
		for _, obj := range s.objects {
			repeats[obj.ID()], seen[obj.ID()] = repeats[obj.ID()] || seen[obj.ID()], true
		}
	}
	for i, s := range []side{p.before, p.after} {
		for _, obj := range s.objects {
			if id := obj.ID(); c.only.Chooses(id, s.Namespace) {
				if id.Namespace == s.Namespace && p.before.Namespace == p.after.Namespace { // stating the default namespace is no change
					id.Namespace = ""
				}
				k := key{ID: id}
				if repeats[obj.ID()] && obj.IsLocal() {
					k.source = obj.Source
				} else if repeats[obj.ID()] {
					k.source = obj.Hook()
				}
				pair := pairs[k]
				pair[i] = obj
				pairs[k] = pair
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
		return cmp.Or(slices.Index(actions, a.Action)-slices.Index(actions, b.Action), inventory.CompareIDs(a.id, b.id), cmp.Compare(a.Source, b.Source))
	})
	return nil
}

// compareObject returns a Change with no action if the objects are equal.
func (c differ) compareObject(before, after object.Object) (_ Change, err error) {
	if bytes.Equal(before.JSON, after.JSON) {
		return Change{}, nil
	}
	sides := [2]diff.Side{{Label: c.labels[0]}, {Label: c.labels[1]}}
	for i, obj := range []object.Object{before, after} {
		if obj.JSON != nil {
			if sides[i].Object, err = object.Decode(obj.JSON); err != nil {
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
	diff, err := diff.Unified(c.masker, o.ID(), sides[0], sides[1])
	change := Change{Action: action, APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Source: o.Source, Diff: diff, id: o.ID()}
	if action != Delete {
		sum := sha256.New()
		object.EachDifference(sides[0].Object, sides[1].Object, func(path string, before, after any) {
			_ = json.NewEncoder(sum).Encode([]any{path, before, after}) // they were decoded from JSON
		})
		change.edit = string(sum.Sum(nil))
	}
	return change, err
}
