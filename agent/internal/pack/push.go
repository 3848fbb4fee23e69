package pack

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/problem"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/download"
)

// Site is a registry that images are pushed to.
type Site struct {
	Prefix     string // HOST, or HOST/PATH
	ByRegistry bool   // each image goes under the name of its own registry
	Replace    bool   // a tag may be taken from an image of another origin
	PlainHTTP  bool
	CA         []byte // in PEM, beside the system's
}

// pusher is one call of [Push].
type pusher struct {
	Site
	bundle  *bundle.Bundle
	options []remote.Option
}

// Push loads a bundle's images into a registry. Each keeps its repository, under the prefix, and its tag
// and digest, so the registry can serve as a mirror. Nothing is written until every name is settled.
func Push(ctx context.Context, b *bundle.Bundle, site Site, pushed func(from, to string)) (err error) {
	client := download.Client{Permit: requireTLS}
	if site.PlainHTTP {
		client.Permit = download.PermitAll
	}
	if client, err = client.Trusting(site.CA); err != nil {
		return err
	}
	p := &pusher{Site: site, bundle: b, options: client.Registry(ctx)}
	uploads, err := p.plan()
	if err != nil {
		return explainSite(err)
	}
	for _, u := range uploads {
		if err := p.push(u); err != nil {
			return fmt.Errorf("%s: %w", u.key, explainSite(err))
		} else if reference, isImage := strings.CutPrefix(u.key, bundle.ImageKey); isImage {
			pushed(reference, u.to.String())
		}
	}
	return nil
}

func requireTLS(request *http.Request) error {
	if download.RequireSecure(request) != nil {
		return problem.Denied.New("%s was not reached over HTTPS", request.URL.Host)
	}
	return nil
}

func explainSite(err error) error {
	if _, isUnknown := errors.AsType[x509.UnknownAuthorityError](err); isUnknown {
		return problem.Wrap(err).Hint("give the registry's CA with --ca-file")
	} else if errors.Is(err, problem.Denied) || errors.Is(err, http.ErrSchemeMismatch) {
		return problem.Wrap(err).Hint("if the registry has no TLS, pass --plain-http")
	}
	return err
}

func (p *pusher) push(u *upload) error {
	repository := u.to.Context()
	for _, file := range slices.Concat(u.artifacts...) {
		var err error
		if kind := types.MediaType(file.MediaType); kind.IsImage() || kind.IsIndex() {
			err = remote.Put(repository.Digest(string(file.Digest)), part{p.bundle, file}, p.options...)
		} else {
			layer, _ := partial.CompressedToLayer(part{p.bundle, file}) // it only wraps
			err = remote.WriteLayer(repository, layer, p.options...)
		}
		if err != nil {
			return err
		}
	}
	if _, tagged := u.to.(name.Tag); !tagged {
		return nil
	} else if u.from != "" {
		if err := remote.WriteLayer(repository, u.marker(u.root.raw), p.options...); err != nil {
			return err
		}
	}
	return remote.Put(u.to, u.root, p.options...)
}

// document is a manifest.
type document struct {
	raw  []byte
	kind types.MediaType
}

func (d document) RawManifest() ([]byte, error)        { return d.raw, nil }
func (d document) MediaType() (types.MediaType, error) { return d.kind, nil }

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
