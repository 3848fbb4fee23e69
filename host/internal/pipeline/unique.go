package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// CheckUnique refuses two objects with one identity, and names the source of
// each. Two that were both in the job's input are its caller's affair.
func CheckUnique(objects []resource.Item, defaultNamespace string) error {
	return checkUnique(objects, defaultNamespace, false)
}

// checkUnique lets twins through while a later step may yet choose between them.
func checkUnique(objects []resource.Item, defaultNamespace string, moreSteps bool) error {
	const maxShown = 20
	var problems []error
	first := make(map[resource.ID]resource.Item, len(objects))
	for _, object := range objects {
		id := object.ID()
		id.Namespace = cmp.Or(id.Namespace, defaultNamespace)
		if twin, taken := first[id]; !taken {
			first[id] = object
		} else if moreSteps && (isSelected(twin.Object) || isSelected(object.Object)) {
			continue
		} else if twin.Input < 0 || object.Input < 0 || twin.Input == object.Input {
			problems = append(problems, fmt.Errorf("%s is defined twice: in %s and in %s", object.ID(), twin.Source, object.Source))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	if len(problems) > maxShown {
		problems = append(problems[:maxShown], fmt.Errorf("and %d more", len(problems)-maxShown))
	}
	return fmt.Errorf("%w\nhint: remove or rename one of each pair", errors.Join(problems...))
}

func isSelected(object resource.Object) bool {
	_, annotations, _ := object.Metadata() // one that does not parse has none
	return slices.ContainsFunc(resource.SelectorKeys, func(key string) bool { return annotations[key] != "" })
}
