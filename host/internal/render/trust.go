package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render/policy"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Trust says all that a render may do. Its zero value grants nothing: no step runs, and no file is read.
type Trust struct {
	granted bool
	// tenant, if set, names one of several owners who share the runtime. No tenant sees another's cached
	// results, or waits long for another's plugin.
	tenant   string
	policy   *policy.Policy // nil if there is none
	required *source.Source // of the policy's validators
	limits   sandbox.Limits // override the manifest's limits
	ceiling  sandbox.Limits // caps all other limits
	fetch    []address.Address
	locking  bool
	maxInput size.Bytes
	decrypt  bool
	keys     *sops.Keyring
}

// Grants are what the caller of a render allows, beside what the source grants its own steps.
type Grants struct {
	// Policy is a trusted file on disk, which caps what the source may use and adds validators.
	Policy string
	// Fetch are URL prefixes that every step may fetch from, pinned or not.
	Fetch []string
	// Limits replace those in a user's manifest, and cap those in a tenant's.
	Limits sandbox.Limits
	// Decrypt lets a pipeline that asks for it decrypt SOPS files.
	Decrypt bool
}

// User returns the trust of someone who renders with their own rights, and their own keys.
func User(ctx context.Context, s *source.Source, grants Grants, warn func(string)) (_ Trust, err error) {
	t := Trust{granted: true, limits: grants.Limits, decrypt: grants.Decrypt, keys: new(sops.Keyring)}
	if t.fetch, err = address.ParsePrefixes(grants.Fetch); err != nil {
		return Trust{}, fmt.Errorf("--allow-fetch %w", err)
	}
	if grants.Policy == "" {
		return t, nil
	}
	if t.policy, t.required, err = s.OpenPolicy(ctx, grants.Policy, warn); err != nil {
		return Trust{}, fmt.Errorf("the policy %s: %w", grants.Policy, err)
	}
	return t, nil
}

// Tenant returns the trust of a source whose owner is not the one who runs this program. Its steps
// can fetch only what the grants name, each up to maxInput, and are decrypted only with its own keys.
func Tenant(ctx context.Context, s *source.Source, grants Grants, name string, keys *sops.Keyring, maxInput size.Bytes) (Trust, error) {
	t, err := User(ctx, s, grants, func(string) {})
	if err != nil || name == "" || keys == nil {
		return Trust{}, cmp.Or(err, errors.New("a tenant needs a name, and a keyring of its own"))
	}
	t.tenant, t.keys, t.maxInput, t.limits, t.ceiling = name, keys, maxInput, sandbox.Limits{}, grants.Limits
	return t, nil
}

// Policy returns the policy, or nil.
func (t Trust) Policy() *policy.Policy { return t.policy }

// RequiresValidators reports whether the policy requires any validators.
func (t Trust) RequiresValidators() bool {
	return t.required != nil && len(t.policy.Required.Steps) > 0
}

// ForBase returns the trust for the base of a change, which has been accepted already. Of the policy only
// the limits hold there, so that both sides find each other's results in the cache.
func (t Trust) ForBase() Trust {
	t.ceiling, t.policy, t.required = t.ceiling.Or(t.policy.Ceiling()).AtMost(t.policy.Ceiling()), nil, nil
	return t
}

// ForLocking returns the trust of `bulkhead lock`. Online, it downloads all that a step is granted. Offline,
// it downloads nothing.
func (t Trust) ForLocking(online bool) Trust {
	if t.locking = online; !online {
		t.fetch = nil
	}
	return t
}

// forValidators returns the trust of the policy's own validators. They keep the tenant and its ceiling.
func (t Trust) forValidators() Trust {
	return Trust{granted: t.granted, tenant: t.tenant, limits: t.limits, ceiling: t.ceiling, keys: t.keys}
}

// limitsOver returns the effective limits, given the ones that a manifest states.
func (t Trust) limitsOver(stated sandbox.Limits) sandbox.Limits {
	return t.limits.Or(stated).Or(sandbox.DefaultLimits).AtMost(t.ceiling).AtMost(t.policy.Ceiling())
}
