package fetch

import (
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Grant is the places that a step may fetch from.
type Grant struct {
	Prefixes []address.Address

	// Implicit is for a renderer that has no manifest. It grants what is pinned, and
	// while locking, any secure place.
	Implicit bool
}

func denied(place address.Address) *problem.Error {
	return problem.Denied.New("%s is not granted", place)
}

// permit holds a place to a grant. prefix is what to suggest granting, and pinned
// says that nothing will be downloaded but what the lock file names.
func (r *Resolver) permit(g Grant, place address.Address, prefix string, pinned bool) error {
	switch {
	case r.Confined:
		return r.PermitAllowed(place)
	case place.Under(g.Prefixes), place.Under(r.Allowed), place.Under(r.Typed):
		return nil
	case g.Implicit && (pinned || r.Locking && len(r.Allowed) == 0 && place.IsSecure()):
		return nil
	case g.Implicit || place.IsFile():
		return denied(place).Hint("run `%s --allow-fetch %s`", r.Command("lock")+r.allowFlags(), problem.Quote(prefix))
	}
	var quoted []string
	for _, granted := range g.Prefixes {
		quoted = append(quoted, strconv.Quote(granted.String()))
	}
	line := "fetch = [" + strings.Join(append(quoted, strconv.Quote(prefix)), ", ") + "]"
	return denied(place).Hint("give the step this line in plugins.toml, and run `%s`:\n  %s", r.Command("lock"), line)
}

// PermitAllowed refuses a place that is not under Allowed, or that the policy does not allow.
func (r *Resolver) PermitAllowed(place address.Address) error {
	if place.IsSSH() {
		return denied(place).Hint("the controller has neither ssh nor a tenant's keys; use the https:// URL, or a GitRepository of Flux's as the sourceRef")
	} else if !place.Under(r.Allowed) {
		return denied(place).Hint("ask the controller's operator to add it to --allow-fetch")
	}
	return r.Policy.CheckPin(lockfile.Input{Key: lockfile.Key{URL: place.String()}})
}

func (r *Resolver) allowFlags() (flags string) {
	for _, prefix := range r.Allowed {
		flags += " --allow-fetch " + problem.Quote(prefix.String())
	}
	return flags
}
