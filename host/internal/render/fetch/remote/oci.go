package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// The media types of the CNCF's layout for Wasm, and the layer type that came before it.
const (
	configType    types.MediaType = "application/vnd.wasm.config.v0+json"
	moduleType    types.MediaType = "application/wasm"
	olderType     types.MediaType = "application/vnd.wasm.content.layer.v1+wasm"
	signatureType types.MediaType = "application/vnd.bulkhead.signature.v1+base64"
)

// registry is a module in an OCI registry. The layout allows no second layer, so
// a signature has a tag of its own, which is named after the module's digest.
type registry struct{ reference name.Reference }

func parseOCI(reference string) (registry, error) {
	parsed, err := name.ParseReference(reference, name.StrictValidation)
	if err != nil {
		return registry{}, problem.New("the source is not an OCI reference").Hint("write oci://REGISTRY/REPOSITORY:TAG, or @sha256:… in place of the tag")
	}
	return registry{parsed}, nil
}

func (r registry) signatureTag(module store.Digest) name.Tag {
	return r.reference.Context().Tag("sha256-" + module.Hex() + ".sig")
}

// layer returns the digest of the one layer that a reference has.
func (r registry) layer(ctx context.Context, reference name.Reference, accepted ...types.MediaType) (store.Digest, error) {
	found, err := remote.Get(reference, download.Client{}.Registry(ctx)...)
	if err != nil {
		return "", err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest))
	switch {
	case err != nil && isHTML(found.Manifest):
		return "", errHTML
	case err != nil || len(manifest.Layers) != 1 || !slices.Contains(accepted, manifest.Layers[0].MediaType):
		return "", problem.New("%s is not an artifact with one layer of type %s", reference, accepted[0]).Hint("a container image is not a plugin; publish the module with `bulkhead plugin push`")
	}
	return store.Digest(manifest.Layers[0].Digest.String()), nil
}

func (r registry) blob(ctx context.Context, digest store.Digest) ([]byte, error) {
	return r.read(digest, download.Client{}.Registry(ctx), readModule)
}

func (r registry) read(digest store.Digest, settings []remote.Option, read func(io.Reader, int64) ([]byte, error)) ([]byte, error) {
	layer, err := remote.Layer(r.reference.Context().Digest(string(digest)), settings...)
	if err != nil {
		return nil, err
	}
	body, err := layer.Compressed() // as it is stored; reading it checks the digest
	if err != nil {
		return nil, err
	}
	defer body.Close()
	start := bufio.NewReader(body)
	if first, _ := start.Peek(512); isHTML(first) { // a short read shows again below
		return nil, errHTML
	}
	data, err := read(start, 0)
	if err != nil && strings.Contains(err.Error(), "error verifying") || err == nil && store.DigestOf(data) != digest {
		return nil, problem.New("the registry sent contents that do not have the digest %s", digest).Hint("the registry, or a proxy before it, is damaged or has been tampered with")
	}
	return data, err
}

func (r registry) Current(ctx context.Context) ([]byte, error) {
	digest, err := r.layer(ctx, r.reference, moduleType, olderType)
	if err != nil {
		return nil, r.explain(err)
	}
	module, err := r.blob(ctx, digest)
	return module, r.explain(err)
}

// Pinned asks for the module by its digest, so it outlasts a moved tag for as
// long as the registry keeps the old module.
func (r registry) Pinned(ctx context.Context, digest store.Digest) ([]byte, error) {
	module, err := r.blob(ctx, digest)
	if status(err) == http.StatusNotFound {
		if now, err := r.layer(ctx, r.reference, moduleType, olderType); err == nil && now != digest {
			return nil, fmt.Errorf("the registry no longer has the pinned module, and %w", r.Changed(digest, now))
		}
	}
	return module, r.explain(err)
}

func (registry) Changed(pinned, now store.Digest) error {
	return changed("the tag has moved", pinned, now)
}

func (r registry) Signature(ctx context.Context, module store.Digest) ([]byte, error) {
	digest, err := r.layer(ctx, r.signatureTag(module), signatureType)
	if status(err) == http.StatusNotFound {
		return nil, fmt.Errorf("%w at %s", ErrUnsigned, r.signatureTag(module))
	} else if err != nil {
		return nil, r.explain(err)
	}
	signature, err := r.blob(ctx, digest)
	return signature, r.explain(err)
}

func status(err error) int {
	if failure, ok := errors.AsType[*transport.Error](err); ok {
		return failure.StatusCode
	}
	return 0
}

// explain leaves out the body of an answer, which may be a whole page.
func (r registry) explain(err error) error {
	switch code, host := status(err), r.reference.Context().RegistryStr(); code {
	case 0:
		return err
	case http.StatusUnauthorized, http.StatusForbidden:
		return problem.New("%s refused the request (%d %s)", host, code, http.StatusText(code)).Hint("check the repository's name, and log in with `docker login %s`", host)
	case http.StatusNotFound:
		return problem.New("%s does not have it", host).Hint("check the repository and the tag")
	default:
		return problem.New("%s answered %d %s", host, code, http.StatusText(code)).Hint("try again, or check that this is a registry")
	}
}
