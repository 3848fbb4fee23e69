// Package pinning keeps a target's lock file, and downloads what it pins.
package pinning

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/target"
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

// Target is what is pinned, and how its pipelines are run to find its inputs.
type Target struct {
	Arguments []string
	Allowed   []address.Address
	Limits    sandbox.Limits
	Facts     pipeline.Facts
	Notify    func(string)

	name      string // among the targets that share the lock file
	bare      bool
	catalog   plugin.Catalog
	pipelines []manifest.Pipeline
	old       lockfile.Lock
}

// Load reads the target and its lock file.
func (t *Target) Load(project *files.Project, onDisk string, options target.Options) error {
	found, err := target.Identify(project, onDisk)
	if err != nil {
		return err
	}
	if found.Kind == target.Plain {
		return fmt.Errorf("%s is %s, which fetches nothing\nhint: name a plugins.toml, a kustomization or a jsonnet file", onDisk, found.Kind)
	}
	t.name, t.bare = path.Base(found.Path), found.Kind != target.Manifest
	if found.Kind == target.Kustomization {
		t.name = "kustomization"
	}
	if t.bare {
		t.pipelines = make([]manifest.Pipeline, 1)
		t.pipelines[0], t.catalog, err = found.Load(project, options)
	} else if err = options.Check(found.Kind); err == nil {
		var m *manifest.Manifest
		if m, t.catalog, err = found.ReadManifest(project); err == nil {
			for _, name := range slices.Sorted(maps.Keys(m.Pipelines)) {
				t.pipelines = append(t.pipelines, m.Pipelines[name])
			}
		}
	}
	if err != nil {
		return err
	}
	t.old, err = t.catalog.Lock()
	return err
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
	used, err := t.discover(ctx, lock, inputs.Locking, func(key lockfile.Key) bool { return updateAll || under(prefixes, key) })
	if err != nil {
		return nil, err
	}
	var more []Change
	lock.Inputs, more = t.merge(used)

	before, _ := t.old.Format() // if that fails, so does the next
	printed, err := lock.Format()
	if err == nil && !bytes.Equal(printed, before) {
		err = maybe.WriteFile(t.catalog.Project.OnDisk(t.catalog.LockPath()), printed, 0o644)
	}
	if err != nil {
		return nil, err
	}
	return append(changes, more...), nil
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
		if !slices.ContainsFunc(t.old.Inputs, func(pin lockfile.Input) bool { return under([]address.Address{prefix}, pin.Key) }) {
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
