package plugin

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Catalog is the plugins that one manifest can use. The zero value has the
// built-ins alone.
type Catalog struct {
	Project  *files.Project
	Manifest string // its path in the project
	Entries  map[string]manifest.Plugin

	// Pins stands in for the lock file while that is being made.
	Pins *lockfile.Lock
	// Extra is a plugin named on the command line rather than in a manifest. It may be nil.
	Extra *Plugin
	// Command returns the target's lock or pull command line, for hints. It may be nil.
	Command func(name string) string
}

// CommandFor returns the manifest's lock or pull command line, for hints.
func (c Catalog) CommandFor(name string) string {
	if c.Command == nil {
		return "bulkhead " + name
	}
	return c.Command(name)
}

// Beside returns the catalog of a folder that has no manifest: the built-ins, and
// the lock file that a manifest there would have.
func Beside(project *files.Project, dir string) Catalog {
	return Catalog{Project: project, Manifest: path.Join(dir, files.ManifestName)}
}

// Find returns a plugin, checked against its pin and its key.
func (c Catalog) Find(name string) (p *Plugin, err error) {
	if c.Extra == nil || name != c.Extra.Module.Name {
		name = c.EntryFor(name)
	}
	entry := c.Entries[name]
	if c.Extra != nil && name == c.Extra.Module.Name {
		return c.Extra, nil
	} else if entry.Source == "" && !builtin.Has(name) {
		return nil, problem.New("there is no plugin %q", name).Hint("name one of %s, one that plugins.toml declares, or a .wasm file", strings.Join(builtin.Names, ", "))
	} else if entry.Source == "" {
		p, err = BuiltIn(name)
	} else if p, err = c.load(name, entry); err != nil {
		err = fmt.Errorf("%s: %w", entry.Source, err)
	}
	if err != nil {
		return nil, err
	}
	if limited, found := c.Entries[p.Module.Name]; p.BuiltIn && found { // under its short name
		entry = limited
	}
	p.Limits, p.Source = entry.Limits, c.SourceOf(entry)
	return p, nil
}

// EntryFor returns the name of the entry that maps an image to a module: with its tag, with none, or as a built-in's
// short name. If there is none, it returns the image.
func (c Catalog) EntryFor(image string) string {
	untagged, _ := builtin.SplitImage(image)
	function, _ := builtin.FunctionOf(image)
	for _, name := range []string{image, untagged, function} {
		if c.Entries[name].Source != "" {
			return name
		}
	}
	return image
}

// SourceOf returns an entry's URL, or its path from the project root.
func (c Catalog) SourceOf(entry manifest.Plugin) string {
	if entry.Source == "" || entry.IsRemote() {
		return entry.Source
	}
	return files.FromRoot(path.Join(path.Dir(c.Manifest), strings.ReplaceAll(entry.Source, `\`, "/")))
}

func (c Catalog) load(name string, entry manifest.Plugin) (*Plugin, error) {
	read := c.local
	if entry.IsRemote() {
		read = c.pinned
	}
	module, signed, err := read(name, entry)
	if err == nil {
		err = c.Verify(entry, signed, module)
	}
	if err != nil {
		return nil, err
	}
	return FromModule(name, module)
}

func (c Catalog) local(_ string, entry manifest.Plugin) (module []byte, signed string, err error) {
	if module, err = c.read(entry.Source, files.MaxModule); err != nil || entry.Keys == nil {
		return module, "", err
	}
	file, err := c.read(entry.Source+".sig", signature.MaxKey)
	if bundle, bundleErr := c.read(entry.Source+signature.BundleSuffix, signature.MaxKey); errors.Is(err, fs.ErrNotExist) && bundleErr == nil {
		file, err = bundle, nil
	}
	if err != nil {
		return nil, "", fmt.Errorf("plugins.toml requires a signature: %w", err)
	}
	signed, err = signature.Parse(file)
	return module, signed, err
}

func (c Catalog) pinned(name string, entry manifest.Plugin) ([]byte, string, error) {
	lock, err := c.Lock()
	if err != nil {
		return nil, "", err
	}
	pin := lock.Plugins[name]
	if err := Covers(pin, entry); err != nil {
		return nil, "", problem.Wrap(err).Hint("run `%s`, and commit %s", c.CommandFor("lock"), path.Base(c.LockPath()))
	}
	downloads, err := store.Downloads()
	if err != nil {
		return nil, "", err
	}
	module, err := downloads.Get(pin.Digest)
	if errors.Is(err, store.ErrMissing) || errors.Is(err, store.ErrDamaged) {
		err = problem.Wrap(err).Hint("run `%s`", c.CommandFor("pull"))
	}
	return module, pin.Signature, err
}

// Covers says why a pin does not serve a manifest's entry, if it does not.
func Covers(pin lockfile.Pin, entry manifest.Plugin) error {
	switch {
	case pin.Source == "":
		return errors.New("it is not pinned")
	case pin.Source != entry.Source:
		return fmt.Errorf("it was pinned with another source, %s", pin.Source)
	case pin.Signature == "" && entry.Keys != nil:
		return errors.New("it was pinned without the signature that plugins.toml requires")
	}
	return nil
}

// Verify checks a module's signature, if its entry requires one. Any of the entry's keys may have made it.
func (c Catalog) Verify(entry manifest.Plugin, signed string, module []byte) (err error) {
	verified := entry.Keys == nil
	for _, name := range entry.Keys {
		key, err := c.read(name, signature.MaxKey)
		if err != nil {
			return fmt.Errorf("key: %w", err)
		} else if err = signature.Verify(key, signed, module); err != nil && !errors.Is(err, signature.ErrMismatch) {
			return fmt.Errorf("key %s: %w", name, err)
		}
		verified = verified || err == nil
	}
	if !verified {
		return problem.New("key %s: %w", strings.Join(entry.Keys, ", "), signature.ErrMismatch).Hint("check the key with the plugin's publisher; do not use the plugin until they agree")
	}
	return nil
}

// LockPath returns the lock file's path in the project.
func (c Catalog) LockPath() string { return lockfile.PathFor(c.Manifest) }

// Lock reads the lock file. With no such file, nothing is pinned.
func (c Catalog) Lock() (lockfile.Lock, error) {
	if c.Pins != nil {
		return *c.Pins, nil
	}
	data, err := c.read(path.Base(c.LockPath()), manifest.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return lockfile.Lock{}, nil
	} else if err != nil {
		return lockfile.Lock{}, err
	}
	lock, err := lockfile.Parse(data)
	if err != nil {
		return lock, fmt.Errorf("%s: %w", files.FromRoot(c.LockPath()), err)
	}
	return lock, nil
}

func (c Catalog) read(name string, limit size.Bytes) ([]byte, error) {
	return c.Project.ReadNamed(path.Dir(c.Manifest), name, limit)
}
