package pack

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Push loads a bundle's images into a registry. Each keeps its repository, under
// the prefix, and its tag and digest, so the registry can serve as a mirror.
func Push(ctx context.Context, b *bundle.Bundle, prefix string, pushed func(from, to string)) error {
	for _, key := range slices.Sorted(maps.Keys(b.Artifacts)) {
		reference, isImage := strings.CutPrefix(key, "image ")
		if !isImage {
			continue
		}
		to, err := push(ctx, b, reference, strings.TrimSuffix(strings.TrimPrefix(prefix, "oci://"), "/"), b.Artifacts[key])
		if err != nil {
			return fmt.Errorf("image %s: %w", reference, err)
		}
		pushed(reference, to)
	}
	return nil
}

func push(ctx context.Context, b *bundle.Bundle, reference, prefix string, parts bundle.Artifact) (string, error) {
	from, err := name.ParseReference(reference)
	if err != nil {
		return "", err
	}
	repository, err := name.NewRepository(prefix+"/"+from.Context().RepositoryStr(), name.StrictValidation)
	if err != nil {
		return "", problem.Wrap(err).Hint("name the registry as HOST or HOST/PATH")
	}
	var to name.Reference
	for i, file := range parts {
		p := part{b, file}
		if kind := types.MediaType(file.MediaType); !kind.IsImage() && !kind.IsIndex() {
			layer, _ := partial.CompressedToLayer(p) // it only wraps
			err = remote.WriteLayer(repository, layer, gather.RegistryOptions(ctx)...)
		} else {
			to = repository.Digest(string(file.Digest))
			if tag, tagged := from.(name.Tag); tagged && i == len(parts)-1 {
				to = repository.Tag(tag.TagStr())
			}
			err = remote.Put(to, p, gather.RegistryOptions(ctx)...)
		}
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprint(to), nil
}

// part is a layer or a manifest, read from the bundle. The registry checks its digest.
type part struct {
	bundle *bundle.Bundle
	file   bundle.File
}

func (p part) Digest() (v1.Hash, error)            { return v1.NewHash(string(p.file.Digest)) }
func (p part) Size() (int64, error)                { return p.file.Size, nil }
func (p part) MediaType() (types.MediaType, error) { return types.MediaType(p.file.MediaType), nil }

func (p part) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(p.bundle.Section(p.file.Blob)), nil
}

func (p part) RawManifest() ([]byte, error) {
	var raw bytes.Buffer
	err := p.bundle.Copy(&raw, p.file.Blob)
	return raw.Bytes(), err
}
