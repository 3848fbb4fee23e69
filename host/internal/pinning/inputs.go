package pinning

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/remote"
)

// discover runs the pipelines, and returns what they fetched. No result comes from
// the cache, where an earlier run's questions would pass for this one's.
func (t *Target) discover(ctx context.Context, lock lockfile.Lock, mode inputs.Mode, renew func(lockfile.Key) bool) ([]lockfile.Input, error) {
	pipelines, err := t.work.ChooseAll()
	if err != nil {
		return nil, err
	}
	catalog, resolver := t.catalog, t.work.Resolver()
	catalog.Pins = &lock
	if resolver.Lock, resolver.Mode, resolver.Renew = catalog.Lock, mode, renew; mode == inputs.Offline {
		resolver.Allowed = nil
	}
	for _, p := range pipelines {
		job := t.work.Job(p)
		job.Find, job.Inputs, job.Facts.Namespaces, job.NoCache, job.Decrypt = catalog.Find, resolver, t.Namespaces, true, false
		if p.Cluster != "" {
			job.Facts.ClusterName = "" // the flag is for the pipelines that name none
		}
		job.StopAfterFetching()
		if _, err := job.Run(ctx); err != nil && t.bare {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", p.Name, err)
		}
	}
	return resolver.Used(), nil
}

// merge returns the lock file's inputs, with those that the target now uses in
// place of those that it did.
func (t *Target) merge(used []lockfile.Input) (merged []lockfile.Input, changes []Change) {
	for _, old := range t.old.Inputs {
		others := slices.DeleteFunc(slices.Clone(old.For), func(name string) bool { return name == t.name })
		i := slices.IndexFunc(used, func(pin lockfile.Input) bool { return pin.Key == old.Key })
		if i < 0 {
			if len(others) < len(old.For) || len(others) == 0 {
				changes = append(changes, Change{old.Describe(), Removed, old.Digest})
			}
			if old.For = others; len(others) > 0 {
				merged = append(merged, old)
			}
			continue
		}
		pin, action := used[i], Unchanged
		if pin.Digest != old.Digest {
			action = Updated
		}
		pin.For = slices.Sorted(slices.Values(append(others, t.name)))
		merged, changes = append(merged, pin), append(changes, Change{pin.Describe(), action, pin.Digest})
	}
	for _, pin := range used {
		if _, known := t.pinOf(pin.Key); !known {
			pin.For = []string{t.name}
			merged, changes = append(merged, pin), append(changes, Change{pin.Describe(), Pinned, pin.Digest})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return merged, changes
}

func (t *Target) pinOf(key lockfile.Key) (lockfile.Input, bool) {
	if i := slices.IndexFunc(t.old.Inputs, func(pin lockfile.Input) bool { return pin.Key == key }); i >= 0 {
		return t.old.Inputs[i], true
	}
	return lockfile.Input{}, false
}

func (t *Target) pullInputs(ctx context.Context) (changes []Change, failures error) {
	downloads, err := cache.Downloads()
	if err != nil {
		return nil, err
	}
	for _, pin := range t.old.Inputs {
		if pin.Missing {
			continue
		}
		change := Change{pin.Describe(), Unchanged, pin.Digest}
		if _, err := downloads.Get(pin.Digest); err != nil {
			if err = t.work.Rules.CheckPin(pin); err == nil {
				_, err = t.work.Resolver().Restore(ctx, downloads, pin)
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", pin.Describe(), err))
				continue
			}
			change.Action = Downloaded
		}
		changes = append(changes, change)
	}
	return changes, failures
}

func (t *Target) checkInputs(ctx context.Context, offline bool) (unchanged []Change, failures error) {
	mode, renew := inputs.Locking, func(lockfile.Key) bool { return !offline }
	if offline {
		mode = inputs.Offline
	}
	used, err := t.discover(ctx, t.old, mode, renew)
	if err != nil {
		return nil, err
	}
	for _, pin := range used {
		if old, known := t.pinOf(pin.Key); known && old.Digest != pin.Digest {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", pin.Describe(), t.work.Resolver().Explain(pin.Key, remote.Changed(old, pin))))
		}
	}
	_, changes := t.merge(used)
	for _, change := range changes {
		switch hint := "\nhint: run `" + t.work.Resolver().Command("lock") + "`"; change.Action {
		case Unchanged:
			unchanged = append(unchanged, change)
		case Pinned:
			failures = errors.Join(failures, errors.New(change.Name+": it is not pinned"+hint))
		case Removed:
			failures = errors.Join(failures, errors.New(change.Name+": it is pinned, and the target no longer fetches it"+hint))
		}
	}
	return unchanged, failures
}
