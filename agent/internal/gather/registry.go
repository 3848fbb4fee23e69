package gather

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/download"
)

// openRegistry leaves it to the library when a registry is reached over plain HTTP: on this machine, and at a private address.
func openRegistry(ctx context.Context, reference name.Reference) (*origin, error) {
	options := download.Client{Permit: download.PermitAll}.Registry(ctx)
	puller, err := remote.NewPuller(options...)
	if err != nil {
		return nil, err
	}
	root, err := puller.Get(ctx, reference)
	if err != nil {
		return nil, err
	}
	repository, manifests := reference.Context(), map[v1.Hash][]byte{root.Digest: root.Manifest}
	o := &origin{root: root.Descriptor}
	o.open = func(d v1.Descriptor) (io.ReadCloser, error) {
		at := repository.Digest(d.Digest.String())
		if !d.MediaType.IsImage() && !d.MediaType.IsIndex() && manifests[d.Digest] == nil {
			layer, err := puller.Layer(ctx, at)
			if err != nil {
				return nil, err
			}
			return layer.Compressed()
		} else if manifests[d.Digest] == nil {
			found, err := puller.Get(ctx, at)
			if err != nil {
				return nil, err
			}
			manifests[d.Digest] = found.Manifest
		}
		return io.NopCloser(bytes.NewReader(manifests[d.Digest])), nil
	}
	o.signatures = func(signed v1.Hash) (map[string]v1.Descriptor, error) {
		return signaturesOf(repository.Digest(signed.String()), append(options, remote.Reuse(puller)))
	}
	return o, nil
}

// IsAbsent reports whether a registry has answered that it has no such thing. Some say that it is forbidden.
func IsAbsent(err error) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	return ok && slices.Contains([]int{http.StatusNotFound, http.StatusForbidden, http.StatusBadRequest}, answer.StatusCode)
}

// signaturesOf finds cosign's signatures: under tags, and since its version 3 as referrers.
func signaturesOf(signed name.Digest, options []remote.Option) (map[string]v1.Descriptor, error) {
	found := map[string]v1.Descriptor{}
	for _, suffix := range []string{".sig", ".att"} {
		tag := signed.Context().Tag(strings.Replace(signed.DigestStr(), ":", "-", 1) + suffix)
		if d, err := remote.Get(tag, options...); err == nil {
			found[bundle.SignatureKey+tag.Name()] = d.Descriptor
		} else if !IsAbsent(err) {
			return nil, err
		}
	}
	referrers, err := remote.Referrers(signed, options...)
	if IsAbsent(err) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	index, err := referrers.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, d := range index.Manifests {
		// A registry with no referrers of its own may know only that its config is empty.
		if strings.Contains(d.ArtifactType, "sigstore") || strings.Contains(d.ArtifactType, "cosign") || strings.Contains(d.ArtifactType, "oci.empty") {
			found[bundle.SignatureKey+signed.Context().Digest(d.Digest.String()).Name()] = d
		}
	}
	return found, nil
}
