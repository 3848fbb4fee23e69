package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// A lookup grant is KIND[.GROUP][/NAMESPACE]/NAME. A part that is * or is left out stands for any.
var lookupGrant = regexp.MustCompile(`^(\*|\w+)(?:\.([\w.-]+))?(?:/(\*|[\w-]+))?/(\*|[^/*\s]+)$`)

// CheckLookups refuses grants that are malformed.
func CheckLookups(grants []string) error {
	for _, grant := range grants {
		if !lookupGrant.MatchString(grant) {
			return problem.New("lookup: %q names no object", grant).Hint("write KIND/NAMESPACE/NAME or KIND/NAME, such as Secret/shop/db; a whole part may be *")
		}
	}
	return nil
}

func parseLookup(grant string) (object.ID, bool) {
	parts := lookupGrant.FindStringSubmatch(grant)
	if parts == nil {
		return object.ID{}, false
	}
	return object.ID{Kind: parts[1], Group: cmp.Or(parts[2], "*"), Namespace: cmp.Or(parts[3], "*"), Name: parts[4]}, true
}

// GrantsLookup reports whether grants cover an object. An ID with no name stands for a list.
func GrantsLookup(grants []string, id object.ID) bool {
	return slices.ContainsFunc(grants, func(grant string) bool {
		g, ok := parseLookup(grant)
		covers := func(part, value string) bool { return part == "*" || part == value }
		return ok && covers(strings.ToLower(g.Kind), strings.ToLower(id.Kind)) && covers(g.Group, id.Group) && covers(g.Namespace, id.Namespace) && covers(g.Name, id.Name)
	})
}

// CoversLookup reports whether grants cover all that another grant covers.
func CoversLookup(grants []string, other string) bool {
	id, ok := parseLookup(other)
	return ok && GrantsLookup(grants, id)
}

// LookupOf returns the narrowest grant for an object, or for a list.
func LookupOf(id object.ID, namespaced bool) string {
	grant := strings.TrimSuffix(id.Kind+"."+id.Group, ".")
	if namespaced {
		grant += "/" + cmp.Or(id.Namespace, "*")
	}
	return grant + "/" + cmp.Or(id.Name, "*")
}
