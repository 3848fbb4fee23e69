// Package pinning keeps a target's lock file, and downloads what it pins.
package pinning

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/folder"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/target"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Action is what became of one pin.
type Action string

// The actions.
const (
	Pinned     Action = "pinned"
	Updated    Action = "updated"
	Removed    Action = "removed"
	Downloaded Action = "downloaded"
	Unchanged  Action = "unchanged"
)

// Change reports on one plugin or input.
type Change struct {
	Name   string
	Action Action
	Digest store.Digest // empty for a file that is not there
}

// Target is what is pinned.
type Target struct {
	// Namespaces stands in for the live ones. It may be nil.
	Namespaces pipeline.Namespaces

	work    *workspace.Workspace
	name    string // among the targets that share the lock file
	bare    bool
	catalog plugin.Catalog
	old     lockfile.Lock
}

// Load reads a target's lock file.
func Load(w *workspace.Workspace) (t *Target, err error) {
	found := w.Target
	if found.Kind == target.Plain {
		return nil, fmt.Errorf("%s is %s, which fetches nothing\nhint: name a plugins.toml, a kustomization or a jsonnet file", files.FromRoot(found.Path), found.Kind)
	}
	t = &Target{work: w, name: path.Base(found.Path), bare: found.Kind != target.Manifest, catalog: w.Catalog}
	if found.Kind == target.Kustomization {
		t.name = "kustomization"
	}
	for _, name := range remoteNames(t.catalog) {
		if refused := w.Rules.CheckDownload(t.catalog.Entries[name].Source); refused != nil {
			err = errors.Join(err, fmt.Errorf("plugin %s: %w", name, refused))
		}
	}
	if err == nil {
		t.old, err = t.catalog.Lock()
	}
	return t, err
}

// Lock pins what lacks a pin, and anew what update names: plugins, and prefixes of
// URLs. Any other pin stays as it is. The lock file changes only if all goes well.
func (t *Target) Lock(ctx context.Context, update []string, updateAll bool) (changes []Change, err error) {
	prefixes, err := t.checkUpdate(update)
	if err != nil {
		return nil, err
	}
	lock := t.old
	if !t.bare { // or else they are a manifest's, in the same folder
		renew := func(name string) bool { return updateAll || slices.Contains(update, name) }
		if lock.Plugins, changes, err = lockPlugins(ctx, t.catalog, t.old, renew); err != nil {
			return nil, err
		}
	}
	used, err := t.discover(ctx, lock, inputs.Locking, func(key lockfile.Key) bool { return updateAll || address.IsUnder(key.URL, prefixes) })
	if err != nil {
		return nil, err
	}
	more, err := t.save(ctx, lock, used)
	if err != nil {
		return nil, err
	}
	return append(changes, more...), nil
}

// save writes this target's pins into the lock file as it is now, since another run may have changed it.
func (t *Target) save(ctx context.Context, lock lockfile.Lock, used []lockfile.Input) (changes []Change, _ error) {
	name := t.catalog.Project.OnDisk(t.catalog.LockPath())
	unlock, err := folder.Lock(ctx, filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	defer unlock()
	started := t.old
	if t.old, err = t.catalog.Lock(); err != nil {
		return nil, err
	}
	// What this run has left as it found it, the other may have updated.
	plugins := maps.Clone(t.old.Plugins)
	if !t.bare {
		plugins = lock.Plugins
		for name, pin := range plugins {
			if now, pinned := t.old.Plugins[name]; pinned && pin == started.Plugins[name] && now.Source == pin.Source {
				plugins[name] = now
			}
		}
	}
	for i, pin := range used {
		unchanged := slices.ContainsFunc(started.Inputs, func(old lockfile.Input) bool { return old.Key == pin.Key && old.Digest == pin.Digest })
		if now, pinned := t.pinOf(pin.Key); pinned && unchanged && now.Digest != pin.Digest {
			used[i] = now
		}
	}
	lock.Plugins = plugins
	lock.Inputs, changes = t.merge(used)
	before, _ := t.old.Format() // if that fails, so does the next
	printed, err := lock.Format()
	if err == nil && !bytes.Equal(printed, before) {
		err = maybe.WriteFile(name, printed, 0o644)
	}
	return changes, err
}

// checkUpdate returns the prefixes among what is to be updated.
func (t *Target) checkUpdate(update []string) (prefixes []address.Address, err error) {
	for _, name := range update {
		if t.catalog.Entries[name].IsRemote() {
			continue
		}
		prefix, err := address.Parse(name)
		if err != nil {
			return nil, fmt.Errorf("there is no remote plugin %q\nhint: the manifest has: %s; for an input, give the start of its URL", name, strings.Join(remoteNames(t.catalog), ", "))
		}
		if !slices.ContainsFunc(t.old.Inputs, func(pin lockfile.Input) bool { return address.IsUnder(pin.URL, []address.Address{prefix}) }) {
			return nil, fmt.Errorf("nothing under %s is pinned\nhint: %s has the URLs", prefix, path.Base(t.catalog.LockPath()))
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

// Pull downloads what is pinned and is not in the store, or is damaged there.
func (t *Target) Pull(ctx context.Context) ([]Change, error) {
	changes, err := pullPlugins(ctx, t.catalog, t.old)
	more, inputErr := t.pullInputs(ctx)
	return append(changes, more...), errors.Join(err, inputErr)
}

// Check fails if the lock file does not match the target; and, unless offline,
// if a source no longer names what is pinned.
func (t *Target) Check(ctx context.Context, offline bool) (changes []Change, err error) {
	if !t.bare {
		if changes, err = checkPlugins(ctx, t.catalog, t.old, offline); err != nil {
			return changes, err
		}
	}
	more, err := t.checkInputs(ctx, offline)
	return append(changes, more...), err
}
