// Package pinning keeps a manifest's lock file, and downloads what it pins.
package pinning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Action is what became of one plugin.
type Action string

// The actions.
const (
	Pinned     Action = "pinned"
	Updated    Action = "updated"
	Removed    Action = "removed"
	Downloaded Action = "downloaded"
	Unchanged  Action = "unchanged"
)

// Change reports on one plugin.
type Change struct {
	Plugin string
	Action Action
	Digest store.Digest
}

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
	downloads, err := cache.Downloads()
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
			err = fmt.Errorf("%w\nhint: if you expect that, and trust the new module, run `bulkhead lock --update %s`", err, name)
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

// Lock pins the plugins that lack a pin, and those named in update. Any other
// pin stays as it is. The lock file changes only if all goes well.
func Lock(ctx context.Context, c plugin.Catalog, update []string, updateAll bool) ([]Change, error) {
	for _, name := range update {
		if !c.Entries[name].IsRemote() {
			return nil, fmt.Errorf("there is no remote plugin %q\nhint: the manifest has: %s", name, strings.Join(remoteNames(c), ", "))
		}
	}
	old, err := c.Lock()
	if err != nil {
		return nil, err
	}
	lock := lockfile.Lock{Plugins: map[string]lockfile.Pin{}}
	changes, err := each(c, old, func(j job) (change Change, err error) {
		lock.Plugins[j.name], err = j.settle(ctx, updateAll || slices.Contains(update, j.name))
		change = Change{Plugin: j.name, Action: Updated, Digest: lock.Plugins[j.name].Digest}
		switch j.pin {
		case lock.Plugins[j.name]:
			change.Action = Unchanged
		case lockfile.Pin{}:
			change.Action = Pinned
		}
		return change, err
	})
	if err != nil {
		return nil, err
	}
	for _, name := range stale(c, old) {
		changes = append(changes, Change{Plugin: name, Action: Removed, Digest: old.Plugins[name].Digest})
	}
	if maps.Equal(lock.Plugins, old.Plugins) {
		return changes, nil
	}
	printed, err := lock.Format()
	if err != nil {
		return nil, err
	}
	return changes, maybe.WriteFile(c.Project.OnDisk(c.LockPath()), printed, 0o644)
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
	if j.entry.Key != "" {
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
		return "", fmt.Errorf("%w, and the manifest requires one\nhint: ask its publisher to sign it, with `bulkhead plugin push --key`", err)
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
		return fmt.Errorf("%w\nhint: run `bulkhead lock`", err)
	}
	return nil
}

// Pull downloads what is pinned and is not in the store, or is damaged there.
func Pull(ctx context.Context, c plugin.Catalog) ([]Change, error) {
	lock, err := c.Lock()
	if err != nil {
		return nil, err
	}
	return each(c, lock, func(j job) (Change, error) {
		change := Change{Plugin: j.name, Action: Unchanged, Digest: j.pin.Digest}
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

// Check fails if the lock file does not match the manifest; and, unless offline,
// if a source no longer names its pinned module. It writes nothing.
func Check(ctx context.Context, c plugin.Catalog, offline bool) ([]Change, error) {
	lock, err := c.Lock()
	if err != nil {
		return nil, err
	}
	changes, err := each(c, lock, func(j job) (Change, error) {
		change := Change{Plugin: j.name, Action: Unchanged, Digest: j.pin.Digest}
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
		return change, c.Verify(j.entry, j.pin.Signature, module)
	})
	for _, name := range stale(c, lock) {
		err = errors.Join(err, fmt.Errorf("plugin %s: it is pinned, and the manifest no longer downloads it\nhint: run `bulkhead lock`", name))
	}
	return changes, err
}
