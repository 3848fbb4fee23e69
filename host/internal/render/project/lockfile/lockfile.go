// Package lockfile reads and writes plugins.lock, which pins what a manifest
// downloads.
package lockfile

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

const formatVersion = 1

// Lock is the contents of a lock file.
type Lock struct {
	Version int            `toml:"version"`
	Plugins map[string]Pin `toml:"plugins,omitempty"`
	Inputs  []Input        `toml:"inputs,omitempty"`
}

// Pin fixes one plugin.
type Pin struct {
	Source    string       `toml:"source"`              // as the manifest had it
	Digest    store.Digest `toml:"digest"`              // of the module itself, wherever it comes from
	Signature string       `toml:"signature,omitempty"` // kept here, so that checking it needs no network
}

// PathFor returns the lock file of a manifest: plugins.lock for plugins.toml.
func PathFor(manifestPath string) string {
	return strings.TrimSuffix(manifestPath, path.Ext(manifestPath)) + ".lock"
}

// Parse reads a lock file.
func Parse(data []byte) (Lock, error) {
	var lock Lock
	meta, err := manifest.DecodeTOML(data, &lock)
	if lock.Version > formatVersion {
		return Lock{}, problem.New("version %d is newer than this Bulkhead knows", lock.Version).Hint("upgrade Bulkhead")
	}
	switch {
	case err != nil && bytes.Contains(data, []byte("<<<<<<<")):
		err = errors.New("it has the marks of a merge conflict")
	case err == nil && lock.Version != formatVersion:
		err = errors.New("it does not state its version")
	case err == nil && len(meta.Undecoded()) > 0:
		err = fmt.Errorf("unknown key %q", meta.Undecoded()[0].String())
	}
	for name, pin := range lock.Plugins {
		if err == nil && !pin.Digest.Valid() {
			err = fmt.Errorf("plugin %s: the digest is not sha256: and 64 hex digits", name)
		}
	}
	for _, input := range lock.Inputs {
		if err == nil && !input.Missing && !input.Digest.Valid() {
			err = fmt.Errorf("input %s: the digest is not sha256: and 64 hex digits", input.URL)
		}
	}
	if err != nil {
		return Lock{}, problem.Wrap(err).Hint("restore the file from version control, or remove it and run `bulkhead lock` to pin everything anew")
	}
	return lock, nil
}

// Format prints the pins in a fixed order, a line for each fact.
func (l Lock) Format() ([]byte, error) {
	l.Version = formatVersion
	l.Inputs = Sorted(l.Inputs)
	printed := bytes.NewBufferString("# Written by `bulkhead lock`. Commit it with the manifest.\n")
	encoder := toml.NewEncoder(printed)
	encoder.Indent = ""
	err := encoder.Encode(l)
	return bytes.Replace(bytes.ReplaceAll(printed.Bytes(), []byte("\n[plugins."), []byte("\n\n[plugins.")), []byte("[plugins]\n\n"), nil, 1), err
}
