package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// checkUnique refuses two objects with one identity, and names the source of each. It allows two that
// were both in the request's input, or that a later step may yet choose between or place.
// Local config is never applied, so it may repeat.
func checkUnique(objects []object.Item, defaultNamespace string, moreSteps bool) error {
	const maxShown = 20
	if moreSteps && slices.ContainsFunc(objects, func(item object.Item) bool { return marksHierarchy(item.Object) }) {
		return nil
	}
	var problems []error
	hint := "remove or rename one of each pair"
	first := make(map[object.ID]object.Item, len(objects))
	for _, obj := range objects {
		id := obj.ID()
		id.Namespace = cmp.Or(id.Namespace, defaultNamespace)
		if events := obj.Hook(); events != "" { // it may share its name with an ordinary object, or with another event's hook
			id.Name += "/" + events
		}
		if twin, taken := first[id]; !taken || twin.IsLocal() {
			first[id] = obj
		} else if obj.IsLocal() || moreSteps && (isSelected(twin.Object) || isSelected(obj.Object)) {
			continue
		} else if twin.Input < 0 || obj.Input < 0 || twin.Input == obj.Input {
			problems = append(problems, fmt.Errorf("%s is defined twice: in %s and in %s", obj.ID(), twin.Source, obj.Source))
			if readerOf(id) != "" {
				hint = "if they are for two clusters, name the folder that one of them starts from; otherwise remove or rename one of each pair"
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	if len(problems) > maxShown {
		problems = append(problems[:maxShown], fmt.Errorf("and %d more", len(problems)-maxShown))
	}
	return problem.Wrap(errors.Join(problems...)).Hint("%s", hint)
}

func isSelected(obj object.Object) bool {
	_, annotations, _ := obj.Metadata() // metadata that does not parse has no annotations
	return slices.ContainsFunc(object.SelectorKeys, func(key string) bool { return annotations[key] != "" })
}
