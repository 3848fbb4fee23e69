package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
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
		return nil, "", problem.New("it is not an OCI reference").Hint("write oci://REGISTRY/REPOSITORY, and give a tag or a digest as ref")
	}
	t, repository := &transfer{Bounds: bounds}, "oci://"+reference.Context().Name()
	if t.home, err = address.Parse(repository); err == nil {
		err = t.visit(repository)
	}
	if err != nil {
		return nil, "", err
	}
	r, settings := registry{reference}, download.Client{Permit: t.permitRegistry}.Registry(ctx)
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

// Module downloads the plugin with a digest, within bounds.
func Module(ctx context.Context, url string, digest store.Digest, bounds Bounds) ([]byte, error) {
	reference, inRegistry := strings.CutPrefix(url, "oci://")
	if !inRegistry {
		_, module, err := Resolve(ctx, lockfile.Key{Kind: abi.RemoteFile, URL: url}, bounds)
		if err == nil && store.DigestOf(module) != digest { // naming the actual digest would tell a tenant what is at the URL
			return nil, fmt.Errorf("what was downloaded does not have the digest %s", digest)
		}
		return module, err
	}
	r, err := parseOCI(reference)
	if err != nil {
		return nil, err
	}
	module, err := r.read(digest, download.Client{}.Registry(ctx), (&transfer{Bounds: bounds}).readInput)
	return module, r.explain(err)
}

// artifact downloads an input that is an OCI artifact. Its pin's version is the tag and the manifest's digest.
func (t *transfer) artifact(ctx context.Context) (data []byte, err error) {
	_, pinned, _ := strings.Cut("@"+t.pin.Version, "@sha256:")
	ref := "sha256:" + pinned
	if pinned == "" {
		ref, err = latestTag(t.pin.Ref, func() ([]string, error) {
			repository, err := name.NewRepository(strings.TrimPrefix(t.pin.URL, "oci://"), name.StrictValidation)
			if err = cmp.Or(err, t.visit(t.pin.URL)); err != nil {
				return nil, err
			}
			return remote.List(repository, download.Client{Permit: t.permitRegistry}.Registry(ctx)...)
		})
	}
	if err != nil {
		return nil, err
	}
	data, revision, err := Artifact(ctx, t.pin.URL, ref, Bounds{Permit: func(place address.Address) error { return t.visit(place.String()) }, Size: t.Size})
	t.pin.Version = cmp.Or(t.pin.Version, revision)
	return data, err
}
