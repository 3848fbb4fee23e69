package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Push publishes a module, with its signature if it has one, and returns the
// reference that names exactly this artifact. The same module always gives the same reference.
func Push(ctx context.Context, target string, module []byte, signature string) (string, error) {
	reference, ok := strings.CutPrefix(target, "oci://")
	if !ok {
		return "", problem.New("a plugin is pushed to an OCI registry").Hint("write oci://REGISTRY/REPOSITORY:TAG")
	}
	r, err := parseOCI(reference)
	if err != nil {
		return "", err
	}
	digest := store.DigestOf(module)
	// The signature goes first, so that nobody sees the tag without it.
	if signature != "" {
		config := static.NewLayer([]byte("{}"), "application/vnd.oci.empty.v1+json")
		if _, err := push(ctx, r.signatureTag(digest), config, static.NewLayer([]byte(signature), signatureType)); err != nil {
			return "", r.explain(err)
		}
	}
	config := fmt.Appendf(nil, `{"architecture":"wasm","os":"wasip1","layerDigests":[%q]}`, digest)
	artifact, err := push(ctx, r.reference, static.NewLayer(config, configType), static.NewLayer(module, moduleType))
	if err != nil {
		return "", r.explain(err)
	}
	return fmt.Sprintf("oci://%s@%s", r.reference.Context(), artifact), nil
}

func push(ctx context.Context, reference name.Reference, config, layer v1.Layer) (store.Digest, error) {
	var descriptors []v1.Descriptor
	for _, blob := range []v1.Layer{config, layer} {
		if err := remote.WriteLayer(reference.Context(), blob, download.Client{}.Registry(ctx)...); err != nil {
			return "", err
		}
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return "", err
		}
		descriptors = append(descriptors, *descriptor)
	}
	manifest, err := json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: descriptors[0], Layers: descriptors[1:]})
	if err != nil {
		return "", err
	}
	return store.DigestOf(manifest), remote.Put(reference, rawManifest(manifest), download.Client{}.Registry(ctx)...)
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
