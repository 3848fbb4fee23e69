package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Artifact downloads the archive in an OCI artifact, as `flux push artifact` writes one.
// ref is a tag or a digest, if the URL has none. The revision is in Flux's form.
func Artifact(ctx context.Context, url, ref string, bounds Bounds) (archive []byte, revision string, err error) {
	written := strings.TrimPrefix(url, "oci://")
	if strings.Contains(ref, ":") {
		written += "@" + ref
	}
	reference, err := name.ParseReference(written, name.WithDefaultRegistry(""), name.WithDefaultTag(cmp.Or(ref, "latest")))
	if err != nil {
		return nil, "", errors.New("it is not an OCI reference\nhint: write oci://REGISTRY/REPOSITORY, and give a tag or a digest as ref")
	}
	t, repository := &trip{Bounds: bounds}, "oci://"+reference.Context().Name()
	if t.home, err = address.Parse(repository); err == nil {
		err = t.visit(repository)
	}
	if err != nil {
		return nil, "", err
	}
	r, settings := registry{reference}, append(options(ctx), remote.WithTransport(registryTransport{t}))
	found, err := remote.Get(reference, settings...)
	if err != nil {
		return nil, "", r.explain(err)
	}
	revision = found.Digest.String()
	if tag, tagged := reference.(name.Tag); tagged {
		revision = tag.TagStr() + "@" + revision
	}
	if manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest)); err == nil {
		for _, layer := range manifest.Layers {
			if strings.HasSuffix(string(layer.MediaType), "gzip") {
				archive, err = r.read(store.Digest(layer.Digest.String()), settings, t.readInput)
				return archive, revision, r.explain(err)
			}
		}
	}
	return nil, "", errors.New("it has no layer that is a .tar.gz")
}

// Module downloads a plugin within bounds. The caller checks its digest.
func Module(ctx context.Context, url string, digest store.Digest, bounds Bounds) ([]byte, error) {
	reference, inRegistry := strings.CutPrefix(url, "oci://")
	if !inRegistry {
		_, module, err := Resolve(ctx, lockfile.Key{Kind: abi.RemoteFile, URL: url}, bounds)
		return module, err
	}
	r, err := parseOCI(reference)
	if err != nil {
		return nil, err
	}
	module, err := r.read(digest, options(ctx), (&trip{Bounds: bounds}).readInput)
	return module, r.explain(err)
}
