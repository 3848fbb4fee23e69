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

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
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
	request  render.Request
	name     string // among the targets that share the lock file
	implicit bool   // it is not a manifest
	catalog  plugin.Catalog
	old      lockfile.Lock
}

// Open calls work with a target. Given a base revision, it first calls work with the target at that
// revision. The target may be missing on one side.
func Open(ctx context.Context, name, base string, options command.Options, work func(*Target) error) error {
	var sides []render.Request
	if base == "" {
		request, err := options.Open(ctx, name)
		if err != nil {
			return err
		}
		defer request.Source.Close()
		sides = append(sides, request)
	} else {
		change, err := options.OpenChange(ctx, name, base)
		if err != nil {
			return err
		}
		defer change.Close()
		sides = slices.DeleteFunc([]render.Request{change.Before, change.After}, func(r render.Request) bool { return r.Source == nil })
	}
	for _, request := range sides {
		if t, err := load(request); err != nil {
			return err
		} else if err := work(t); err != nil {
			return err
		}
	}
	return nil
}

// load reads a target's lock file.
func load(request render.Request) (t *Target, err error) {
	found := request.Source.Target
	if found.Kind == source.Plain && request.Follow == nil {
		return nil, problem.New("%s is %s, which fetches nothing", files.FromRoot(found.Path), found.Kind).Hint("name a plugins.toml, a kustomization or a jsonnet file; or pass --follow, for what its objects deliver")
	}
	t = &Target{request: request, name: path.Base(found.Path), implicit: found.Kind != source.Manifest, catalog: request.Source.Catalog}
	if found.Kind == source.Kustomization {
		t.name = "kustomization"
	} else if found.Kind == source.Plain && found.Path == found.Dir {
		t.name = "folder"
	}
	if request.Follow != nil { // so that a lock without --follow leaves these pins
		t.name += ", followed"
	}
	for _, name := range remoteNames(t.catalog) {
		if refused := request.Trust.Policy().CheckDownload(t.catalog.Entries[name].Source); refused != nil {
			err = errors.Join(err, fmt.Errorf("plugin %s: %w", name, refused))
		}
	}
	if err == nil {
		t.old, err = t.catalog.Lock()
	}
	return t, err
}

// Lock pins whatever lacks a pin, and renews the pins that update names: plugins, and prefixes of
// URLs. Any other pin stays as it is. The lock file changes only if all goes well.
func (t *Target) Lock(ctx context.Context, update []string, updateAll bool) (changes []Change, err error) {
	prefixes, err := t.checkUpdate(update)
	if err != nil {
		return nil, err
	}
	lock := t.old
	if !t.implicit { // otherwise the plugin pins belong to a manifest in the same folder
		renew := func(name string) bool { return updateAll || slices.Contains(update, name) }
		if lock.Plugins, changes, err = lockPlugins(ctx, t.catalog, t.old, renew); err != nil {
			return nil, err
		}
	}
	used, err := t.discover(ctx, lock, true, func(key lockfile.Key) bool { return updateAll || address.IsUnder(key.URL, prefixes) })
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
	// For pins that this run did not change, keep what another run may have written.
	plugins := maps.Clone(t.old.Plugins)
	if !t.implicit {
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
			return nil, problem.New("there is no remote plugin %q", name).Hint("plugins.toml has: %s; for an input, give the start of its URL", strings.Join(remoteNames(t.catalog), ", "))
		}
		if !slices.ContainsFunc(t.old.Inputs, func(pin lockfile.Input) bool { return address.IsUnder(pin.URL, []address.Address{prefix}) }) {
			return nil, problem.New("nothing under %s is pinned", prefix).Hint("%s has the URLs", path.Base(t.catalog.LockPath()))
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
	if !t.implicit {
		if changes, err = checkPlugins(ctx, t.catalog, t.old, offline); err != nil {
			return changes, err
		}
	}
	more, err := t.checkInputs(ctx, offline)
	return append(changes, more...), err
}
