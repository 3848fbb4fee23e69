package cluster

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// A server stores some lists with a repeated key, such as env, and yet refuses to apply them
// server-side. Its refusal says which lists have keys, and what the keys are.
var (
	repeatRefusal = regexp.MustCompile(`\.([^.\s\]]+): duplicate entries for key \[(.*)\]`)
	keyField      = regexp.MustCompile(`([\w-]*)=("(?:[^"\\]|\\.)*"|[^,]+)`)
)

// mergeRepeats merges the list items that a refusal calls duplicates, and reports whether it found any.
func (r *run) mergeRepeats(p *plan, m *member, refusal error) (merged bool, err error) {
	if !kube.IsSchemaError(refusal) {
		return false, nil
	}
	for _, found := range repeatRefusal.FindAllStringSubmatch(refusal.Error(), -1) {
		list, key := found[1], found[2]
		walk("", m.body, func(_ string, node any) {
			holder, _ := node.(map[string]any)
			items := object.Field[[]any](holder, list)
			for at := indexesOf(items, key); len(at) > 1 && err == nil; at = indexesOf(items, key) {
				if err = p.mergeItems(list, items, at[0], at[1]); err != nil {
					err = problem.New("%s has %s twice, and %w", list, key, err).Hint("remove one of the two")
					return
				}
				items = slices.Delete(items, at[0], at[0]+1)
				holder[list], merged = items, true
				r.warn(fmt.Sprintf("%s: %s has %s twice, so it is applied once, as the cluster would use it", describe(m.id, m.Source), list, key))
			}
		})
	}
	return merged, err
}

// indexesOf finds the items that have a key, as the server spells it.
func indexesOf(items []any, key string) (indexes []int) {
	pairs := keyField.FindAllStringSubmatch(key, -1)
	for i, item := range items {
		if !slices.ContainsFunc(pairs, func(pair []string) bool {
			value, wanted := item, pair[2]
			if pair[1] != "" {
				value = object.Field[any](item, pair[1])
			}
			if unquoted, err := strconv.Unquote(wanted); err == nil {
				wanted = unquoted
			}
			return fmt.Sprint(value) != wanted && (value != nil || pair[1] != "protocol" || wanted != "TCP")
		}) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// mergeItems changes a list so that it means the same without the earlier of two items.
func (p *plan) mergeItems(list string, items []any, earlier, later int) error {
	first, _ := items[earlier].(map[string]any)
	second, _ := items[later].(map[string]any)
	switch {
	case list == "env":
		return expandInto(items[earlier+1:later+1], first)
	case reflect.DeepEqual(items[earlier], items[later]):
	case list == "hostAliases":
		second["hostnames"] = slices.Concat(object.Field[[]any](first, "hostnames"), object.Field[[]any](second, "hostnames"))
	case list == "ports" && first["containerPort"] != nil && first["hostPort"] == second["hostPort"]:
		if name := object.Field[string](first, "name"); second["name"] == nil || p.portNames[name] {
			if other := object.Field[string](second, "name"); other != name && p.portNames[other] {
				return fmt.Errorf("both of its names are in use, %s and %s", name, other)
			}
			items[later] = first
		}
	default:
		return errors.New("they differ")
	}
	return nil
}

// expandInto writes a variable's value into the later ones that refer to it, as a kubelet would.
func expandInto(later []any, variable map[string]any) error {
	reference, value := "$("+object.Field[string](variable, "name")+")", object.Field[string](variable, "value")
	for _, item := range later {
		parts := strings.Split(object.Field[string](item, "value"), "$$") // which stands for a plain $
		for i, part := range parts {
			if !strings.Contains(part, reference) {
				continue
			} else if variable["valueFrom"] != nil || strings.Contains(value, "$") {
				return fmt.Errorf("%s refers to the first, which is not plain text", object.Field[string](item, "name"))
			}
			parts[i] = strings.ReplaceAll(part, reference, value)
			item.(map[string]any)["value"] = strings.Join(parts, "$$")
		}
	}
	return nil
}

// findPortNames collects the names by which the source refers to ports.
func (p *plan) findPortNames() {
	p.portNames = map[string]bool{}
	for _, m := range p.members {
		walk("", m.body["spec"], func(key string, value any) {
			if name, isText := value.(string); isText && (key == "port" || key == "targetPort") {
				p.portNames[name] = true
			}
		})
	}
}
