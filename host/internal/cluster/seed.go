package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Whoever can read the parent must not be able to compute a random value in another namespace's Secret. So each
// such namespace holds a share of the seed. A share that comes or goes changes every random value of the set.

// sharing is what the renders of one run have found out about the shares.
type sharing struct {
	found map[string]string // the shares as the run found them, with "" for one that is lost
	tried map[string]string // for a namespace whose share is on trial, the digest of its Secrets without that
	fixed map[string]bool   // the digests of a namespace's Secrets that have no random value
}

func (v *viewed) readShares(ctx context.Context) error {
	v.sharing = sharing{found: map[string]string{}, tried: map[string]string{}, fixed: map[string]bool{}}
	for namespace, name := range v.parent.Release.Seed.Shares {
		holder, err := v.r.client.GetMeta(ctx, kube.Secrets.Ref(namespace, name))
		if err != nil {
			return fmt.Errorf("read the part of the set's seed that Secret %s/%s holds: %w", namespace, name, err)
		} else if holder != nil && holder.Annotations[revision.ShareKey] != "" {
			v.shares[namespace] = holder.Annotations[revision.ShareKey]
		}
		v.sharing.found[namespace] = v.shares[namespace]
	}
	return nil
}

// share gives a share to each other namespace whose Secrets have random values. It learns which those are by trying
// a share, and reports whether the source must be rendered again. If not, it annotates those Secrets.
func (v *View) share(objects []object.Object, release *provenance.Release) (again bool) {
	holds := func(obj object.Object) bool {
		return revision.IsForeignSecret(obj, v.r.set.Namespace) && !isShortLived(obj)
	}
	secrets := map[string][]object.Object{}
	for _, obj := range filter(objects, holds) {
		secrets[obj.Namespace] = append(secrets[obj.Namespace], obj)
	}
	before := maps.Clone(v.shares)
	maps.DeleteFunc(v.shares, func(namespace, _ string) bool { return secrets[namespace] == nil })
	for namespace, held := range secrets {
		digest, without := object.Digest(held...), v.sharing.tried[namespace]
		if delete(v.sharing.tried, namespace); digest == without {
			v.sharing.fixed[digest] = true
			delete(v.shares, namespace)
		} else if v.shares[namespace] == "" && !v.sharing.fixed[digest] {
			v.shares[namespace], v.sharing.tried[namespace] = rand.Text(), digest
		}
	}
	if !maps.Equal(before, v.shares) {
		return true
	}
	holders := map[string]string{}
	for i, obj := range objects {
		if share := v.shares[obj.Namespace]; share != "" && holds(obj) {
			if objects[i] = obj.WithAnnotation(revision.ShareKey, share); holders[obj.Namespace] == "" || obj.Hook() == "" { // a hook may be deleted
				holders[obj.Namespace] = obj.Name
			}
		}
	}
	if release.Reseeded = v.parent.Release.Seed.Secret != nil && !maps.Equal(v.shares, v.sharing.found); len(holders) > 0 {
		release.Seed.Shares = holders
	}
	return false
}

// isShortLived reports whether an object is a hook that is deleted once it has run.
func isShortLived(obj object.Object) bool {
	body, _ := object.Decode(obj.JSON)                                                  // an Object holds valid JSON
	annotations, _ := stringMap(object.Field[any](body, "metadata", "annotations"), "") // the plan refuses what is not text
	return obj.Hook() != "" && strings.Contains(annotations[object.HookKey(annotations)+"-delete-policy"], afterSuccess)
}

// Shares returns the parts of the seed that objects hold, which are secret.
func (v *View) Shares() []string { return slices.Collect(maps.Values(v.shares)) }

// checkSeed refuses to replace the values of live Secrets after the seed has changed.
func (r *run) checkSeed(ctx context.Context, p *plan) error {
	if !p.rendered().Reseeded || !p.old.IsInstalled() || r.opts.Force {
		return nil
	}
	var changed []string
	for _, m := range filter(p.members, func(m *member) bool { return groupKind(m.id) == kindSecret && m.recorded && m.Action == Update }) {
		live, err := r.client.Get(ctx, m.ref())
		if err != nil {
			return err
		}
		for key, value := range object.Field[map[string]any](copyOf(m.body), "data") {
			if old := object.Field[any](content(live), "data", key); old != nil && old != value && !m.ignores("data", key) {
				changed = append(changed, fmt.Sprintf("%s of %s", key, m.id))
			}
		}
	}
	if slices.Sort(changed); len(changed) == 0 {
		return nil
	}
	return problem.Guard.New("a Secret with random values in another namespace is new or gone, so all of the set's random values would be made anew: %s", someOf(changed)).
		Hint("to keep a password, pass it as a value; to replace them all, %+v", problem.Force)
}
