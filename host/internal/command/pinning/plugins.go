package pinning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

// job is one remote plugin, and its pin if it has one.
type job struct {
	catalog   plugin.Catalog
	downloads store.Store
	name      string
	entry     manifest.Plugin
	source    remote.Source
	pin       lockfile.Pin
}

// each works on every remote plugin in turn, and reports every failure.
func each(c plugin.Catalog, lock lockfile.Lock, work func(job) (Change, error)) ([]Change, error) {
	downloads, err := store.Downloads()
	if err != nil {
		return nil, err
	}
	var changes []Change
	var failures []error
	for _, name := range remoteNames(c) {
		j := job{catalog: c, downloads: downloads, name: name, entry: c.Entries[name], pin: lock.Plugins[name]}
		if j.source, err = remote.Parse(j.entry.Source); err != nil {
			failures = append(failures, fmt.Errorf("plugin %s: %w", name, err))
			continue
		}
		change, err := work(j)
		if errors.Is(err, remote.ErrChanged) {
			err = problem.Wrap(err).Hint("if you expect that, and trust the new module, run `%s --update %s`", c.CommandFor("lock"), problem.Quote(name))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("plugin %s: %s: %w", name, j.entry.Source, err))
		} else {
			changes = append(changes, change)
		}
	}
	return changes, errors.Join(failures...)
}

func remoteNames(c plugin.Catalog) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Entries)), func(name string) bool { return !c.Entries[name].IsRemote() })
}

// lockPlugins pins the plugins that lack a pin, and the plugins that renew chooses.
func lockPlugins(ctx context.Context, c plugin.Catalog, old lockfile.Lock, renew func(name string) bool) (map[string]lockfile.Pin, []Change, error) {
	pins := map[string]lockfile.Pin{}
	changes, err := each(c, old, func(j job) (change Change, err error) {
		pins[j.name], err = j.settle(ctx, renew(j.name))
		change = Change{Name: j.name, Action: Updated, Digest: pins[j.name].Digest}
		switch j.pin {
		case pins[j.name]:
			change.Action = Unchanged
		case lockfile.Pin{}:
			change.Action = Pinned
		}
		return change, err
	})
	for _, name := range stale(c, old) {
		changes = append(changes, Change{Name: name, Action: Removed, Digest: old.Plugins[name].Digest})
	}
	return pins, changes, err
}

func stale(c plugin.Catalog, lock lockfile.Lock) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(lock.Plugins)), func(name string) bool { return c.Entries[name].IsRemote() })
}

// settle returns the plugin's pin, with its module checked and in the store.
func (j job) settle(ctx context.Context, anew bool) (pin lockfile.Pin, err error) {
	var module []byte
	if anew || j.pin.Source != j.entry.Source {
		module, err = j.source.Current(ctx)
	} else {
		module, _, err = j.pinnedModule(ctx)
	}
	if err != nil {
		return pin, err
	}
	if _, err := plugin.FromModule(j.name, module); err != nil {
		return pin, err
	}

	pin = lockfile.Pin{Source: j.entry.Source, Digest: store.DigestOf(module)}
	if j.entry.Keys != nil {
		if pin.Signature = j.pin.Signature; j.catalog.Verify(j.entry, pin.Signature, module) != nil {
			if pin.Signature, err = j.signature(ctx, pin.Digest); err != nil {
				return pin, err
			}
		}
		if err := j.catalog.Verify(j.entry, pin.Signature, module); err != nil {
			return pin, err
		}
	}
	_, err = j.downloads.Put(module)
	return pin, err
}

func (j job) signature(ctx context.Context, module store.Digest) (string, error) {
	file, err := j.source.Signature(ctx, module)
	if errors.Is(err, remote.ErrUnsigned) {
		return "", problem.New("%w, and plugins.toml requires one", err).Hint("ask its publisher to sign it, with `bulkhead plugin push --key`")
	} else if err != nil {
		return "", err
	}
	signed, err := signature.Parse(file)
	if err != nil {
		return "", fmt.Errorf("its signature: %w", err)
	}
	return signed, nil
}

func (j job) pinnedModule(ctx context.Context) (module []byte, downloaded bool, err error) {
	if module, err := j.downloads.Get(j.pin.Digest); err == nil {
		return module, false, nil
	}
	module, err = j.source.Pinned(ctx, j.pin.Digest)
	return module, true, err
}

func (j job) covered() error {
	if err := plugin.Covers(j.pin, j.entry); err != nil {
		return problem.Wrap(err).Hint("run `%s`", j.catalog.CommandFor("lock"))
	}
	return nil
}

func pullPlugins(ctx context.Context, c plugin.Catalog, lock lockfile.Lock) ([]Change, error) {
	return each(c, lock, func(j job) (Change, error) {
		change := Change{Name: j.name, Action: Unchanged, Digest: j.pin.Digest}
		if err := j.covered(); err != nil {
			return change, err
		}
		module, downloaded, err := j.pinnedModule(ctx)
		if err == nil {
			err = c.Verify(j.entry, j.pin.Signature, module)
		}
		if err == nil && downloaded {
			change.Action = Downloaded
			_, err = j.downloads.Put(module)
		}
		return change, err
	})
}

func checkPlugins(ctx context.Context, c plugin.Catalog, lock lockfile.Lock, offline bool) ([]Change, error) {
	changes, err := each(c, lock, func(j job) (Change, error) {
		change := Change{Name: j.name, Action: Unchanged, Digest: j.pin.Digest}
		if err := j.covered(); err != nil || offline {
			return change, err
		}
		module, err := j.source.Current(ctx)
		if err != nil {
			return change, err
		}
		if now := store.DigestOf(module); now != j.pin.Digest {
			return change, j.source.Changed(j.pin.Digest, now)
		}
		if err := c.Verify(j.entry, j.pin.Signature, module); err != nil {
			return change, err
		}
		_, err = j.downloads.Put(module) // finding the inputs may run it
		return change, err
	})
	for _, name := range stale(c, lock) {
		err = errors.Join(err, problem.New("plugin %s: it is pinned, and plugins.toml no longer downloads it", name).Hint("run `%s`", c.CommandFor("lock")))
	}
	return changes, err
}
