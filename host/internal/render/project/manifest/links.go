package manifest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// The limits on one pipeline, with its shared steps in place.
const (
	maxSteps        = 200
	maxIncludeDepth = 8
)

// include appends steps, with the shared ones that they name in their places.
func (f File) include(all, steps []Step, through []string) (_ []Step, err error) {
	for _, step := range steps {
		shared, trail := f.Steps[step.Include], append(slices.Clone(through), step.Include)
		switch {
		case len(all) == maxSteps:
			return nil, fmt.Errorf("it has more than the limit of %d steps", maxSteps)
		case step.Include == "":
			all = append(all, step)
		case len(shared) == 0:
			return nil, problem.New("there are no shared steps %q", step.Include).Hint("%sdeclare them under [[steps.NAME]]", problem.DidYouMean(step.Include, slices.Sorted(maps.Keys(f.Steps))))
		case slices.Contains(through, step.Include):
			return nil, fmt.Errorf("shared steps include themselves: %s", strings.Join(trail, " → "))
		case len(through) == maxIncludeDepth:
			return nil, fmt.Errorf("shared steps nest deeper than the limit of %d", maxIncludeDepth)
		default:
			if all, err = f.include(all, shared, trail); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// Ordered returns the names of the pipelines that match any of the patterns: each after those that
// it needs, and otherwise by name. An empty pattern, or no pattern, matches all.
func (m *Manifest) Ordered(patterns ...string) (ordered []string, err error) {
	names := slices.Sorted(maps.Keys(m.Pipelines))
	var trail []string
	done := map[string]bool{}
	var visit func(string) error
	visit = func(name string) error {
		if finished, entered := done[name]; finished {
			return nil
		} else if entered {
			return fmt.Errorf("pipelines need each other: %s → %s", strings.Join(trail[slices.Index(trail, name):], " → "), name)
		}
		done[name], trail = false, append(trail, name)
		for _, needed := range m.Pipelines[name].Needs {
			if _, exists := m.Pipelines[needed]; !exists {
				return problem.New("pipeline %s: needs: there is no pipeline %q", name, needed).Hint("%sremove it", problem.DidYouMean(needed, names))
			}
			if err := visit(needed); err != nil {
				return err
			}
		}
		done[name], trail = true, trail[:len(trail)-1]
		chosen := len(patterns) == 0
		for _, pattern := range patterns {
			matches, err := path.Match(pattern, name)
			if err != nil {
				return err
			}
			chosen = chosen || matches || pattern == ""
		}
		if chosen {
			ordered = append(ordered, name)
		}
		return nil
	}
	for _, name := range names {
		if err := visit(name); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// Needs returns the pipelines that are to be applied before p, directly or through others.
func (m *Manifest) Needs(p Pipeline) []string {
	needs := slices.Clone(p.Needs)
	for i := 0; i < len(needs); i++ {
		for _, name := range m.Pipelines[needs[i]].Needs {
			if !slices.Contains(needs, name) {
				needs = append(needs, name)
			}
		}
	}
	return needs
}
