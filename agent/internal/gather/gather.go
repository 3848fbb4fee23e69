// Package gather turns the sources that goals name into contents with digests.
package gather

import (
	"cmp"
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
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Contents are what the sources of some goals gave.
type Contents struct {
	Artifacts map[string]bundle.Artifact `json:"artifacts"`

	// Stamps tell, by the same keys, whether a source is still what it was.
	Stamps map[string]string `json:"stamps,omitempty"`
	// Unchecked has the keys whose checksums have yet to be downloaded.
	Unchecked map[string]bool `json:"-"`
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
		return bundle.ImageKey + g.Reference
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
	Beside       []string // the architectures of the same bundle, whose packages may be in the same folder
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
	c = Contents{Artifacts: map[string]bundle.Artifact{}, Stamps: map[string]string{}, Unchecked: map[string]bool{}}
	done := map[string]bool{"": true}
	for _, goal := range all {
		key := KeyOf(goal.Spec, g.Sources)
		if done[key] {
			continue
		}
		done[key] = true
		var artifact bundle.Artifact
		var err error
		if checksums := checksumsOf(all, key); g.Bundle != nil {
			artifact, err = g.fromBundle(key, goal.Spec, checksums)
		} else {
			artifact, err = g.fromSource(ctx, key, goal.Spec, checksums, &c)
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

// checksumsOf returns every checksum that the goals state for a source, since all must match.
func checksumsOf(all []goals.Goal, key string) (checksums []string) {
	for _, goal := range all {
		if a, ok := goal.Spec.(*node.Artifact); ok && a.Checksum != "" && KeyOf(a, node.Sources{}) == key {
			checksums = append(checksums, a.Checksum)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(checksums)))
}

// fromBundle checks a file against the checksums that are digests. The others, and an archive's, were
// checked when the bundle was made.
func (g *Gatherer) fromBundle(key string, goal node.Goal, checksums []string) (bundle.Artifact, error) {
	artifact, found := g.Bundle.For(g.Architecture)[key]
	if !found && key != PackagesKey {
		return nil, problem.New("the bundle does not have it, and with a bundle nothing is downloaded").Hint("create the bundle again, from a config with these versions and sources, and with --facts from such a machine")
	}
	if a, ok := goal.(*node.Artifact); ok && !a.Archive && len(artifact) == 1 {
		if err := verify(string(artifact[0].Digest), slices.DeleteFunc(checksums, IsURL)); err != nil {
			return nil, err
		}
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

// fromSource notes the source's stamp in c.
func (g *Gatherer) fromSource(ctx context.Context, key string, goal node.Goal, checksums []string, c *Contents) (artifact bundle.Artifact, err error) {
	c.Stamps[key] = ""
	local, err := g.localFile(goal)
	if err != nil {
		return nil, err
	} else if key == PackagesKey {
		return g.packages(local)
	}
	stamp := strings.Join(checksums, " ")
	if local != "" {
		stamped := local
		if info, err := os.Stat(local); err == nil && info.IsDir() { // an OCI layout, whose index covers the rest
			stamped = filepath.Join(local, "index.json")
		}
		blob, err := withFile(stamped, store.Measure)
		if err != nil {
			return nil, err
		}
		stamp += " " + string(blob.Digest)
	}
	c.Stamps[key] = stamp
	known := g.Known.Artifacts[key]
	if known != nil && g.Known.Stamps[key] == stamp && (g.Into == "" || !slices.ContainsFunc(known, func(f bundle.File) bool { return !g.Into.Has(f.Blob) })) {
		return known, nil
	}
	if g.Into == "" {
		c.Unchecked[key], checksums = true, slices.DeleteFunc(checksums, IsURL)
	}
	if local == "" && g.Into == "" {
		return nil, nil
	} else if local == "" {
		g.Notify("getting " + text.OneLine(key))
	}
	switch goal := goal.(type) {
	case *node.Artifact:
		artifact, err = g.artifact(ctx, goal, checksums, local)
	case *node.Image:
		artifact, err = g.Image(ctx, goal.Reference, local)
	case *node.Machine:
		artifact, err = g.root(ctx, goal.Image, local)
	}
	return artifact, err
}

// IsURL reports whether a source or a checksum is a URL to download.
func IsURL(written string) bool { return strings.Contains(written, "://") }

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
		if IsURL(goal.Source) {
			return "", nil
		}
		if named = goal.Source; !slices.Contains([]string{g.Sources.Kubelet, g.Sources.Kubeadm, g.Sources.Containerd, g.Sources.Runc, g.Sources.CNI}, named) {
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
		return "", problem.Wrap(err).Hint("a local source is a file in the pipeline's folder")
	}
	if config, err := os.Stat(g.ConfigFile); err == nil && os.SameFile(config, info) {
		return "", errors.New("that is the config, which holds the credential")
	}
	place, err := filepath.EvalSymlinks(filepath.Join(g.ProjectDir, named))
	if err == nil && slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(place)), "/"), ".git") {
		err = errors.New("steps are not given .git, which can hold credentials")
	}
	return place, err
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
			architecture, failure := withFile(filepath.Join(dir, entry.Name()), packageArchitecture)
			if failure == nil && architecture != g.Architecture && slices.Contains(g.Beside, architecture) {
				continue
			} else if err := cmp.Or(failure, g.checkArchitecture(architecture)); err != nil {
				return nil, fmt.Errorf("%s: %w", entry.Name(), err)
			}
			file.Blob, err = withFile(filepath.Join(dir, entry.Name()), g.add)
			artifact = append(artifact, file)
		}
	}
	return artifact, err
}
