package render

import (
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
)

// selection is the part of a list that a step is given.
type selection struct {
	all       []object.Item
	chosen    []object.Object
	positions []int // of each chosen object, in all
	partial   bool  // the step has selectors
}

// choose selects as a Kptfile does: an object must match one of the selectors,
// if there are any, and none of the exclusions. An empty exclusion is ignored.
func choose(objects []object.Item, selectors, exclusions []manifest.Selector) (selection, error) {
	s := selection{all: objects, partial: len(selectors)+len(exclusions) > 0}
	exclusions = slices.DeleteFunc(slices.Clone(exclusions), func(s manifest.Selector) bool {
		return s.APIVersion+s.Kind+s.Name+s.Namespace == "" && len(s.Labels)+len(s.Annotations) == 0
	})
	for i, obj := range objects {
		var labels, annotations map[string]string
		if s.partial {
			var err error
			if labels, annotations, err = obj.Metadata(); err != nil {
				return s, fmt.Errorf("%s: %w", obj.ID(), err)
			}
		}
		matches := func(s manifest.Selector) bool {
			return agrees(s.APIVersion, obj.APIVersion) && agrees(s.Kind, obj.Kind) &&
				agrees(s.Name, obj.Name) && agrees(s.Namespace, obj.Namespace) &&
				includes(labels, s.Labels) && includes(annotations, s.Annotations)
		}
		if (len(selectors) == 0 || slices.ContainsFunc(selectors, matches)) && !slices.ContainsFunc(exclusions, matches) {
			s.chosen, s.positions = append(s.chosen, obj.Object), append(s.positions, i)
		}
	}
	return s, nil
}

// without leaves some of the chosen objects out, in their places.
func (s selection) without(unwanted func(object.Object) bool) selection {
	narrowed := selection{all: s.all, partial: true}
	for i, obj := range s.chosen {
		if !unwanted(obj) {
			narrowed.chosen, narrowed.positions = append(narrowed.chosen, obj), append(narrowed.positions, s.positions[i])
		}
	}
	return narrowed
}

func agrees(wanted, got string) bool { return wanted == "" || wanted == got }

func includes(have, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// merge puts a step's items back. With selectors, the other objects keep their
// places, an item takes the place of the one that it was made from, and new
// items go last. Without, the step's order stands.
func (s selection) merge(items []object.Item) []object.Item {
	places := make([][]object.Item, len(s.all)+1)
	for i := range s.all {
		places[i] = s.all[i : i+1]
	}
	for _, position := range s.positions {
		places[position] = nil
	}
	for _, item := range items {
		place := len(s.all)
		if item.Input >= 0 {
			position := s.positions[item.Input]
			if item.Input = s.all[position].Input; s.partial {
				place = position
			}
		}
		places[place] = append(places[place], item)
	}
	return slices.Concat(places...)
}
