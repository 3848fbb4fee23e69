package object

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Filter is the patterns of --only. It chooses what any of them matches, or all if it has none. It is safe
// for concurrent use.
type Filter []*pattern

type pattern struct {
	written               string
	kind, namespace, name string
	matched               atomic.Bool
}

// ParseFilter reads patterns of the form KIND/NAME or KIND/NAMESPACE/NAME.
func ParseFilter(patterns []string) (f Filter, err error) {
	for _, written := range patterns {
		parts := strings.Split(written, "/")
		if len(parts) == 2 {
			parts = slices.Insert(parts, 1, "*")
		}
		if _, err := path.Match(written, ""); err != nil || len(parts) != 3 || slices.Contains(parts, "") {
			return nil, problem.New("--only %s names no object", written).Hint("write KIND/NAME or KIND/NAMESPACE/NAME, such as deployment/web; * stands for any text")
		}
		f = append(f, &pattern{written: written, kind: strings.ToLower(parts[0]), namespace: parts[1], name: parts[2]})
	}
	return f, nil
}

func matches(pattern, text string) bool {
	ok, _ := path.Match(pattern, text) // ParseFilter has checked it
	return ok
}

// Chooses reports whether an object is chosen. home is its namespace if it names none.
func (f Filter) Chooses(id ID, home string) bool {
	chosen, kind := len(f) == 0, strings.ToLower(id.Kind)
	for _, p := range f {
		if (matches(p.kind, kind) || matches(p.kind, kind+"."+id.Group)) && matches(p.namespace, cmp.Or(id.Namespace, home)) && matches(p.name, id.Name) {
			chosen = true
			p.matched.Store(true)
		}
	}
	return chosen
}

// Check fails for each pattern that has chosen nothing, since a hot fix must not be
// half done for a typo.
func (f Filter) Check() (failures error) {
	for _, p := range f {
		if !p.matched.Load() {
			failures = errors.Join(failures, problem.New("--only %s matches no object", p.written).Hint("`bulkhead render` shows the kinds and names; write the kind in full, and in the singular"))
		}
	}
	return failures
}
