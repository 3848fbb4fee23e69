package gather

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// origin is where an image comes from: a registry, or a local archive.
type origin struct {
	root v1.Descriptor
	open func(v1.Descriptor) (io.ReadCloser, error)
	// signatures returns a manifest's signatures, by reference. It is nil for an archive.
	signatures func(v1.Hash) (map[string]v1.Descriptor, error)
}

// manifest is an image manifest or an index.
type manifest struct {
	Config            v1.Descriptor
	Layers, Manifests []v1.Descriptor
}

type imageConfig struct {
	Architecture, OS string
	RootFS           struct {
		DiffIDs []store.Digest `json:"diff_ids"`
	}
}

const (
	maxManifest   = 16 * size.MiB
	maxIndexDepth = 4
)

// read decodes a manifest or a config, and returns its text.
func (o *origin) read(d v1.Descriptor, into any) ([]byte, error) {
	contents, err := o.open(d)
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	raw, err := size.ReadAll(contents, 0, maxManifest)
	if err == nil && string(store.DigestOf(raw)) != d.Digest.String() {
		err = errDamagedImage
	}
	if err != nil {
		return nil, err
	}
	return raw, json.Unmarshal(raw, into)
}

var errDamagedImage = problem.New("a part of it does not match its digest, so no node could unpack it").Hint("save or download it again")

// imageFor returns the image under a manifest that is for an architecture.
func (o *origin) imageFor(d v1.Descriptor, architecture string) (v1.Descriptor, error) {
	for range maxIndexDepth {
		var m manifest
		var config imageConfig
		if _, err := o.read(d, &m); err != nil {
			return d, err
		} else if d.MediaType.IsSchema1() {
			return d, problem.New("it has Docker's first format, which containerd 2 does not run").Hint("pull and push it with a recent tool")
		} else if !d.MediaType.IsIndex() {
			// An OCI artifact, as for an image volume, may have no config.
			if _, err := o.read(m.Config, &config); err != nil && m.Config.MediaType.IsConfig() {
				return d, err
			} else if config.OS != "" && config.OS != "linux" && config.OS != "unknown" {
				return d, fmt.Errorf("it is for %s, not linux", config.OS)
			} else if config.Architecture != "" && config.Architecture != architecture {
				return d, fmt.Errorf("it is for %s, not %s", config.Architecture, architecture)
			}
			return d, nil
		}
		at := slices.IndexFunc(m.Manifests, func(child v1.Descriptor) bool {
			return child.Platform == nil && len(m.Manifests) == 1 || child.Platform != nil && child.Platform.OS == "linux" && child.Platform.Architecture == architecture
		})
		if at < 0 {
			return d, fmt.Errorf("it has no image for linux/%s", architecture)
		}
		d = m.Manifests[at]
	}
	return d, errors.New("its indexes nest too deep")
}

func archivesOf(local string) []string {
	if local == "" {
		return nil
	}
	return []string{local}
}

// open picks the archive that is for an architecture. With no archives, it asks the registry.
func open(ctx context.Context, reference string, archives []string, architecture string) (*origin, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	} else if len(archives) == 0 {
		return openRegistry(ctx, parsed)
	}
	var fitting []*origin
	var failures error
	for _, archive := range archives {
		from, err := openArchive(archive, parsed, architecture)
		if err != nil {
			return nil, err
		} else if _, err = from.imageFor(from.root, architecture); err == nil {
			fitting = append(fitting, from)
		}
		failures = errors.Join(failures, err)
	}
	if len(fitting) == 0 {
		return nil, failures
	} else if len(fitting) > 1 {
		return nil, problem.New("%d archives have it for %s", len(fitting), architecture).Hint("give one for each architecture")
	}
	return fitting[0], nil
}

// Image returns an image's parts, each after those that it names.
func (g *Gatherer) Image(ctx context.Context, reference, local string) (bundle.Artifact, error) {
	all, err := g.images(ctx, reference, archivesOf(local), []string{g.Architecture}, false)
	if err != nil {
		return nil, err
	}
	return all[0][bundle.ImageKey+reference], nil
}

// SignedImage returns the artifacts of an image and of its signatures, for each of some architectures.
func (g *Gatherer) SignedImage(ctx context.Context, reference string, archives, architectures []string) ([]map[string]bundle.Artifact, error) {
	return g.images(ctx, reference, archives, architectures, true)
}

// images keeps an index whole where its digest matters: if the reference pins it, or a signature covers it.
func (g *Gatherer) images(ctx context.Context, reference string, archives, architectures []string, signed bool) (all []map[string]bundle.Artifact, _ error) {
	var from *origin
	gathered := map[v1.Hash]bundle.Artifact{}
	for _, architecture := range architectures {
		var err error
		if from == nil || len(archives) > 0 { // a tag may move, so a registry is asked once
			if from, err = open(ctx, reference, archives, architecture); err != nil {
				return nil, err
			}
		}
		root, err := from.imageFor(from.root, architecture)
		if err != nil {
			return nil, err
		}
		wanted := map[string]v1.Descriptor{}
		if signed && from.signatures != nil {
			var ofIndex map[string]v1.Descriptor
			if wanted, err = from.signatures(root.Digest); err == nil && root.Digest != from.root.Digest {
				ofIndex, err = from.signatures(from.root.Digest)
			}
			if err != nil {
				return nil, fmt.Errorf("its signatures: %w", err)
			} else if len(ofIndex) > 0 && (len(wanted) == 0 || len(architectures) > 1 || strings.Contains(reference, "@")) {
				maps.Copy(wanted, ofIndex)
				root = from.root
			}
		}
		if strings.Contains(reference, "@") {
			root = from.root
		}
		wanted[bundle.ImageKey+reference] = root
		artifacts := map[string]bundle.Artifact{}
		for key, d := range wanted {
			if gathered[d.Digest] == nil {
				p := &parts{origin: from, gatherer: g}
				if err := p.add(d); err != nil {
					return nil, err
				}
				gathered[d.Digest] = p.artifact
			}
			artifacts[key] = gathered[d.Digest]
		}
		all = append(all, artifacts)
	}
	return all, nil
}

// parts collects all that is under a manifest.
type parts struct {
	*origin
	gatherer *Gatherer
	artifact bundle.Artifact
}

func (p *parts) add(d v1.Descriptor) error {
	var m manifest
	raw, err := p.read(d, &m)
	for _, child := range m.Manifests {
		err = cmp.Or(err, p.add(child))
	}
	if err == nil && !d.MediaType.IsIndex() {
		err = p.addLayers(m)
	}
	if err != nil {
		return err
	}
	blob, err := p.gatherer.add(bytes.NewReader(raw))
	p.artifact = append(p.artifact, bundle.File{Blob: blob, MediaType: string(d.MediaType)})
	return err
}

func (p *parts) addLayers(m manifest) error {
	var config imageConfig
	if m.Config.MediaType.IsConfig() {
		if _, err := p.read(m.Config, &config); err != nil {
			return err
		} else if len(config.RootFS.DiffIDs) != len(m.Layers) && config.Architecture != "" {
			return errDamagedImage
		}
	}
	for i, layer := range append(m.Layers, m.Config) {
		var unpacked store.Digest
		if i < len(config.RootFS.DiffIDs) && strings.Contains(string(layer.MediaType), ".tar") && !strings.HasSuffix(string(layer.MediaType), "+encrypted") {
			unpacked = config.RootFS.DiffIDs[i]
		}
		if !layer.MediaType.IsDistributable() && len(layer.URLs) > 0 { // Windows's own, which no registry holds
			continue
		} else if err := p.addBlob(layer, unpacked); err != nil {
			return err
		}
	}
	return nil
}

// addBlob checks a blob against its digest, and its uncompressed contents against unpacked, if that is set.
func (p *parts) addBlob(d v1.Descriptor, unpacked store.Digest) error {
	contents, err := p.open(d)
	if err != nil {
		return err
	}
	defer contents.Close()
	copied, copier := io.Pipe()
	matches := make(chan bool, 1)
	go func() {
		matches <- unpacked == "" || unpacksTo(copied, unpacked)
		_, _ = io.Copy(io.Discard, copied) // the writer has the errors
	}()
	blob, err := p.gatherer.add(io.TeeReader(contents, copier))
	_ = copier.Close() // it never fails
	if fits := <-matches; err == nil && (!fits || blob.Size != d.Size || string(blob.Digest) != d.Digest.String()) {
		return errDamagedImage
	}
	p.artifact = append(p.artifact, bundle.File{Blob: blob, MediaType: "application/octet-stream"})
	return err
}

func unpacksTo(packed io.Reader, digest store.Digest) bool {
	contents, err := decompress(packed)
	if err != nil {
		return false
	}
	defer contents.Close()
	blob, err := store.Measure(contents)
	return err == nil && blob.Digest == digest
}
