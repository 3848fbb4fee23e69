// Package gather turns the sources that goals name into contents with digests.
package gather

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Contents are what the sources of some goals gave.
type Contents struct {
	Artifacts map[string]bundle.Artifact `json:"artifacts"`

	// Stamps tell, by the same keys, whether a source is still what it was.
	Stamps map[string]string `json:"stamps,omitempty"`
}

// PackagesKey is the key of the .deb files.
const PackagesKey = "packages"

// KeyOf returns the key of a goal's contents, or "" if it needs none.
func KeyOf(goal node.Goal, sources node.Sources) string {
	switch g := goal.(type) {
	case *node.Artifact:
		if g.Archive {
			return "archive " + g.Source
		}
		return "file " + g.Source
	case *node.Image:
		return "image " + g.Reference
	case *node.Machine:
		if g.Image == "" {
			return "debootstrap " + sources.DebianSuite
		}
		return "root " + g.Image
	case *node.Package:
		return PackagesKey
	}
	return ""
}

// Gatherer gets contents from a bundle, or else from local files and the network.
type Gatherer struct {
	Sources      node.Sources
	Architecture string
	Bundle       *bundle.Bundle

	ConfigDir  string // which the config's sources are relative to
	ConfigFile string // which no goal may take as its source
	ProjectDir string // which holds any other local source

	Known Contents // of an earlier run, which need not be fetched again

	// Into receives all contents. If it is empty, nothing is written or downloaded,
	// and what only the network knows is left out.
	Into   store.Store
	Notify func(string)
}

// Gather returns the contents of all goals, or all that went wrong.
func (g *Gatherer) Gather(ctx context.Context, all []goals.Goal) (c Contents, failures error) {
	c = Contents{Artifacts: map[string]bundle.Artifact{}, Stamps: map[string]string{}}
	done := map[string]bool{"": true}
	for _, goal := range all {
		key := KeyOf(goal.Spec, g.Sources)
		if done[key] {
			continue
		}
		done[key] = true
		var artifact bundle.Artifact
		var err error
		if g.Bundle != nil {
			artifact, err = g.fromBundle(key)
		} else {
			artifact, c.Stamps[key], err = g.fromSource(ctx, key, goal.Spec)
		}
		if ctx.Err() != nil {
			return c, context.Cause(ctx)
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %s: %w", goal.Step, key, err))
		} else if artifact != nil {
			c.Artifacts[key] = artifact
		}
	}
	return c, failures
}

func (g *Gatherer) fromBundle(key string) (bundle.Artifact, error) {
	artifact, found := g.Bundle.Artifacts[key]
	if !found && key != PackagesKey {
		return nil, errors.New("the bundle does not have it, and with a bundle nothing is downloaded\nhint: create the bundle again, from a config with these versions and sources")
	}
	for _, file := range artifact {
		if g.Into != "" {
			if err := g.Bundle.Extract(g.Into, file.Blob); err != nil {
				return nil, err
			}
		}
	}
	return artifact, nil
}

func (g *Gatherer) fromSource(ctx context.Context, key string, goal node.Goal) (artifact bundle.Artifact, stamp string, err error) {
	local, err := g.localFile(goal)
	if err != nil {
		return nil, "", err
	}
	if key == PackagesKey {
		artifact, err = g.packages(local)
		return artifact, "", err
	}
	if a, ok := goal.(*node.Artifact); ok {
		stamp = a.Checksum
	}
	if local != "" {
		blob, err := withFile(local, store.Measure)
		if err != nil {
			return nil, "", err
		}
		stamp += " " + string(blob.Digest)
	}
	known := g.Known.Artifacts[key]
	if known != nil && g.Known.Stamps[key] == stamp && (g.Into == "" || !slices.ContainsFunc(known, func(f bundle.File) bool { return !g.Into.Has(f.Blob) })) {
		return known, stamp, nil
	}
	if local == "" && g.Into == "" {
		return nil, stamp, nil
	} else if local == "" {
		g.Notify("getting " + key)
	}
	switch goal := goal.(type) {
	case *node.Artifact:
		artifact, err = g.artifact(ctx, goal, local)
	case *node.Image:
		artifact, err = g.Image(ctx, goal.Reference, local)
	case *node.Machine:
		artifact, err = g.root(ctx, goal.Image, local)
	}
	return artifact, stamp, err
}

// localFile returns where on disk a goal's source is, or "" if it is remote. A
// plugin names the source, so it must be one that the config names, or lie in the
// pipeline's folder.
func (g *Gatherer) localFile(goal node.Goal) (string, error) {
	var named string
	switch goal := goal.(type) {
	case *node.Image:
		named = g.Sources.Images[goal.Reference]
	case *node.Machine:
		named = g.Sources.Images[goal.Image]
	case *node.Package:
		named = g.Sources.Packages
	case *node.Artifact:
		if strings.Contains(goal.Source, "://") {
			return "", nil
		}
		if named = goal.Source; !slices.Contains([]string{g.Sources.Kubelet, g.Sources.Containerd, g.Sources.Runc, g.Sources.CNI}, named) {
			return g.inProject(named)
		}
	}
	if named == "" || filepath.IsAbs(named) {
		return named, nil
	}
	return filepath.Join(g.ConfigDir, named), nil
}

func (g *Gatherer) inProject(named string) (string, error) {
	root, err := os.OpenRoot(g.ProjectDir)
	if err != nil {
		return "", errors.New("it is not a URL, or one of the config's Sources")
	}
	defer root.Close()
	info, err := root.Stat(named)
	if err != nil {
		return "", fmt.Errorf("%w\nhint: a local source is a file in the pipeline's folder", err)
	}
	if config, err := os.Stat(g.ConfigFile); err == nil && os.SameFile(config, info) {
		return "", errors.New("that is the config, which holds the credential")
	}
	return filepath.Join(g.ProjectDir, named), nil
}

func (g *Gatherer) add(contents io.Reader) (store.Blob, error) {
	if g.Into == "" {
		return store.Measure(contents)
	}
	return g.Into.Add(contents)
}

func withFile[T any](name string, read func(io.Reader) (T, error)) (result T, err error) {
	file, err := os.Open(name)
	if err != nil {
		return result, err
	}
	defer file.Close()
	return read(file)
}

func (g *Gatherer) packages(dir string) (artifact bundle.Artifact, err error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && filepath.Ext(entry.Name()) == ".deb" {
			file := bundle.File{Name: entry.Name()}
			file.Blob, err = withFile(filepath.Join(dir, entry.Name()), g.add)
			artifact = append(artifact, file)
		}
	}
	return artifact, err
}
