// Package kinds knows what an API server knows of a kind: its resource, its
// scope, the shape of its objects, and what it fills in. Kubernetes' own kinds
// come from a table, and others from their CustomResourceDefinitions.
package kinds

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Release is the version of Kubernetes whose types the table has.
const Release = "1.37"

// Catalog is a set of kinds.
type Catalog struct {
	kinds map[schema.GroupVersionKind]*Kind
}

// Kind is one version of a kind.
type Kind struct {
	Resource   string
	Namespaced bool
	RemovedIn  string // the release that no longer serves it, if one is planned
	form
}

// form is a kind's shape. Both methods change the object.
type form interface {
	// Check returns what a server would refuse the object's shape for.
	Check(object map[string]any) ([]Problem, error)

	// Complete makes the object what a server's admission plugins are shown.
	Complete(object map[string]any) error
}

// Problem is one fault of an object.
type Problem struct{ Field, Message string }

// NewCatalog returns Kubernetes' own kinds.
func NewCatalog() (*Catalog, error) {
	c := &Catalog{kinds: map[schema.GroupVersionKind]*Kind{}}
	return c, c.readTable()
}

// Lookup returns a kind, or nil.
func (c *Catalog) Lookup(gvk schema.GroupVersionKind) *Kind { return c.kinds[gvk] }

// Impossible says why no cluster serves a kind that is not in the catalog. It
// returns "" if a cluster may.
func (c *Catalog) Impossible(gvk schema.GroupVersionKind) string {
	// The group of a CustomResourceDefinition has a dot.
	impossible := !strings.Contains(gvk.Group, ".")
	var versions, siblings []string
	for known, kind := range c.kinds {
		_, isBuiltIn := kind.form.(builtIn)
		if known.Group == gvk.Group && (isBuiltIn || known.Kind == gvk.Kind) {
			impossible = true
			siblings = append(siblings, known.Kind)
		}
		if known.Kind == gvk.Kind && kind.RemovedIn == "" {
			versions = append(versions, known.GroupVersion().String())
		}
	}
	if !impossible {
		return ""
	}
	cause := fmt.Sprintf("%s has no kind %s", gvk.GroupVersion(), gvk.Kind)
	if slices.Sort(versions); len(versions) > 0 {
		return cause + "; use the apiVersion " + strings.Join(versions, " or ")
	}
	return cause + " in Kubernetes " + Release + suggest(gvk.Kind, siblings)
}

// suggest returns the end of a message that names the known word which shares
// the most with the typed one, at its two ends, if it is close.
func suggest(typed string, known []string) string {
	best, least := "", min(3, (len(typed)+1)/2+1)
	for _, word := range slices.Sorted(slices.Values(known)) {
		a, b := strings.ToLower(typed), strings.ToLower(word)
		shorter, start, end := min(len(a), len(b)), 0, 0
		for start < shorter && a[start] == b[start] {
			start++
		}
		for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
			end++
		}
		if differing := max(len(a), len(b)) - start - end; differing < least {
			best, least = word, differing
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}
