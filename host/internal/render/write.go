package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// checkWrites holds a step of a node pipeline to its write grant: every goal that
// it added, changed or removed, both as it was and as it is. A goal's source is the
// steps that made it, whatever a plugin claims.
func checkWrites(s *step, before []object.Object, after []object.Item) error {
	var touched []object.Object
	kept := make([]bool, len(before))
	for i, item := range after {
		if item.Input >= 0 && !kept[item.Input] && sameJSON(before[item.Input].JSON, item.JSON) {
			kept[item.Input], after[i].Source = true, before[item.Input].Source
			continue
		}
		if touched, after[i].Source = append(touched, item.Object), s.label; item.Input >= 0 {
			after[i].Source = before[item.Input].Source + ", changed by " + s.label
		}
	}
	for i, obj := range before {
		if !kept[i] {
			touched = append(touched, obj)
		}
	}

	var problems []error
	granted := slices.Clone(s.Write)
	for _, obj := range touched {
		if obj.Kind == node.ConfigKind {
			return problem.New("a step cannot add, change or remove the AgentConfig").Hint("return it as it came, or exclude it from the step")
		}
		goal, err := node.Decode(obj.JSON)
		if err != nil {
			return fmt.Errorf("%s: %w", obj.ID(), problem.Parse(err.Error()))
		}
		place := goal.Place()
		if !slices.ContainsFunc(granted, func(dir string) bool {
			return strings.HasPrefix(place+"/", strings.TrimSuffix(path.Clean(dir), "/")+"/")
		}) {
			granted, problems = append(granted, place), append(problems, fmt.Errorf("%s: cannot write %s", obj.ID(), place))
		}
	}
	if problems == nil {
		return nil
	}
	last := len(granted) - 1
	return fmt.Errorf("%w: %w", errors.Join(problems...), grantHint("write", granted[:last], granted[last]))
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
