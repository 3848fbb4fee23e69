package pinning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// discover runs the pipelines, and returns what they fetched. The inputs to renew are taken as not pinned.
func (t *Target) discover(ctx context.Context, lock lockfile.Lock, online bool, renew func(lockfile.Key) bool) ([]lockfile.Input, error) {
	pipelines, err := t.request.Source.ChooseAll()
	if err != nil {
		return nil, err
	}
	var runtime render.Runtime
	defer runtime.Close()
	lock.Inputs = slices.DeleteFunc(slices.Clone(lock.Inputs), func(pin lockfile.Input) bool { return renew(pin.Key) })
	used := map[lockfile.Key]lockfile.Input{}
	for _, p := range pipelines {
		request, pinned := t.request, *t.request.Source
		pinned.Catalog.Pins = &lock
		request.Source, request.Pipeline, request.Purpose, request.Trust = &pinned, p, render.Pin, request.Trust.ForLocking(online)
		if p.Cluster != "" {
			request.Facts.ClusterName = "" // the flag is for the pipelines that name none
		}
		result, err := runtime.Render(ctx, request)
		if err != nil && t.implicit {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", p.Name, err)
		}
		for _, d := range result.Deliveries {
			for _, gap := range d.Gaps {
				if gap.Incomplete {
					t.request.Notify(fmt.Sprintf("warning: not all that %s needs is pinned: %s", d.ID, gap.Reason))
				}
			}
		}
		for _, pin := range result.Fetched { // the next pipeline must get the same contents
			used[pin.Key], lock.Inputs = pin, append(lock.Inputs, pin)
		}
	}
	return lockfile.Sorted(slices.Collect(maps.Values(used))), nil
}

// merge returns the lock file's inputs, with this target's old pins replaced by the ones that it now uses.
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
	downloads, err := store.Downloads()
	if err != nil {
		return nil, err
	}
	for _, pin := range t.old.Inputs {
		if pin.Missing {
			continue
		}
		change := Change{pin.Describe(), Unchanged, pin.Digest}
		if _, err := downloads.Get(pin.Digest); err != nil {
			if err = t.request.Trust.Policy().CheckPin(pin); err == nil {
				_, err = t.request.Resolver().Restore(ctx, downloads, pin)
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
	used, err := t.discover(ctx, t.old, !offline, func(lockfile.Key) bool { return !offline })
	if err != nil {
		return nil, err
	}
	for _, pin := range used {
		if old, known := t.pinOf(pin.Key); known && old.Digest != pin.Digest {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", pin.Describe(), t.request.Resolver().Explain(pin.Key, remote.Changed(old, pin))))
		}
	}
	_, changes := t.merge(used)
	for _, change := range changes {
		switch lock := t.request.Resolver().Command("lock"); change.Action {
		case Unchanged:
			unchanged = append(unchanged, change)
		case Pinned:
			failures = errors.Join(failures, problem.New("%s: it is not pinned", change.Name).Hint("run `%s`", lock))
		case Removed:
			failures = errors.Join(failures, problem.New("%s: it is pinned, and the target no longer fetches it", change.Name).Hint("run `%s`", lock))
		}
	}
	return unchanged, failures
}
