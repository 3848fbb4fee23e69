package remote

import (
	"bytes"
	"context"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// A reference with a digest pins itself, and so needs no lock file. The store
// keeps the artifact's manifest, which leads to the module.

func parsePinned(source string) (registry, store.Digest, error) {
	r, err := parseOCI(strings.TrimPrefix(source, "oci://"))
	if err != nil {
		return r, "", err
	}
	pinned, ok := r.reference.(name.Digest)
	if !ok {
		return r, "", problem.New("the reference is not pinned").Hint("use the one with @sha256:… that `bulkhead plugin push` printed, or declare the plugin in plugins.toml")
	}
	return r, store.Digest(pinned.DigestStr()), nil
}

// PullPinned downloads the module that a reference with a digest names.
func PullPinned(ctx context.Context, downloads store.Store, source string) error {
	r, _, err := parsePinned(source)
	if err != nil {
		return err
	}
	module, err := r.Current(ctx)
	if err != nil {
		return err
	}
	if _, err := downloads.Put(module); err != nil {
		return err
	}
	found, err := remote.Get(r.reference, download.Client{}.Registry(ctx)...)
	if err != nil {
		return r.explain(err)
	}
	_, err = downloads.Put(found.Manifest)
	return err
}

// Pulled returns what PullPinned downloaded. It uses no network.
func Pulled(downloads store.Store, source string) ([]byte, error) {
	_, digest, err := parsePinned(source)
	if err != nil {
		return nil, err
	}
	stored, err := downloads.Get(digest)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(stored))
	if err != nil || len(manifest.Layers) != 1 {
		return nil, problem.New("the digest is that of a module, not of an artifact").Hint("use the reference that `bulkhead plugin push` printed")
	}
	return downloads.Get(store.Digest(manifest.Layers[0].Digest.String()))
}
