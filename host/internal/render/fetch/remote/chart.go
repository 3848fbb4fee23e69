package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// repositoryChart pins the archive and not the index, which changes with every release.
func (t *transfer) repositoryChart(ctx context.Context) ([]byte, error) {
	repository, _ := url.Parse(t.pin.URL) // it has parsed before
	if t.pin.Archive != "" {
		return t.archive(ctx, download.ReachFrom(ctx, repository.Hostname()))
	}
	indexURL := repository.JoinPath("index.yaml")
	var releases []release
	index, err := t.index(ctx, indexURL)
	if err == nil {
		releases, err = index.releases(t.pin.Chart)
	}
	if err != nil {
		return nil, fmt.Errorf("index.yaml: %w", err)
	}
	releases = slices.DeleteFunc(releases, func(r release) bool { return len(r.URLs) == 0 })
	var versions []string
	for _, r := range releases {
		versions = append(versions, r.Version)
	}
	if t.pin.Version, err = t.choose(versions); err != nil {
		return nil, err
	}
	chosen := releases[slices.Index(versions, t.pin.Version)]
	archive, err := indexURL.Parse(chosen.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("its index.yaml has no URL for version %s", chosen.Version)
	} else if !strings.Contains(chosen.URLs[0], "//") {
		archive.RawQuery = cmp.Or(repository.RawQuery, archive.RawQuery)
	}
	listed, reach := store.Digest("sha256:"+strings.TrimPrefix(chosen.Digest, "sha256:")), index.reach
	if t.pin.Archive = archive.String(); !listed.Valid() {
		reach = download.Nowhere
	}
	data, err := t.archive(ctx, reach)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Base(archive.Path), err)
	} else if listed.Valid() && listed != store.DigestOf(data) && listed != t.manifest {
		return nil, problem.New("%s does not have the digest that index.yaml gives it", path.Base(archive.Path)).Hint("tell the repository's owner")
	}
	return data, nil
}

// archive downloads what an index has named. Within reach, it needs no grant of its own.
func (t *transfer) archive(ctx context.Context, reach download.Reach) ([]byte, error) {
	if t.Strict {
		reach = download.Nowhere
	}
	if slash := strings.LastIndex(t.pin.Archive, "/"); strings.HasPrefix(t.pin.Archive, "oci://") {
		name, tag, _ := strings.Cut(t.pin.Archive[slash:], ":")
		return t.registryChart(ctx, t.pin.Archive[:slash]+name, cmp.Or(tag, t.pin.Version), reach)
	}
	client := t.client()
	client.Beyond, client.AsStored = reach, true
	return t.get(ctx, client, t.pin.Archive)
}

func (t *transfer) choose(versions []string) (string, error) {
	if len(versions) == 0 {
		return "", fmt.Errorf("the repository has no chart %s", t.pin.Chart)
	}
	return latest(versions, t.pin.Ref, "version of the chart")
}

// chartTypes are the media types of a chart's layer. An early Helm 3 pushed the second.
var chartTypes = []types.MediaType{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

func (t *transfer) registryChart(ctx context.Context, at, version string, reach download.Reach) (data []byte, err error) {
	settings := append(download.Client{Permit: t.permitRegistry}.Registry(ctx), remote.WithAuthFromKeychain(authn.NewMultiKeychain(helmLogins{}, authn.DefaultKeychain)))
	if denied := t.visit(at); denied != nil && (reach == download.Nowhere || !errors.Is(denied, problem.Denied)) {
		return nil, denied
	} else if denied != nil {
		client := download.Client{Permit: func(*http.Request) error { return denied }, Beyond: reach}
		settings = append(client.Registry(ctx), remote.WithAuthFromKeychain(authn.NewMultiKeychain()))
	}
	repository, err := name.NewRepository(strings.TrimPrefix(at, "oci://"), name.StrictValidation)
	if err != nil {
		return nil, problem.New("it is not an OCI repository").Hint("write oci://REGISTRY/REPOSITORY, and give the version apart")
	}
	r, digest := registry{repository.Tag("latest")}, t.pin.Digest
	if digest == "" {
		if digest, err = t.chartLayer(repository, version, settings); err != nil {
			return nil, r.explain(err)
		}
	}
	data, err = r.read(digest, settings, t.readInput)
	return data, r.explain(err)
}

// chartLayer finds the archive of a version, or of a manifest's digest. A tag has _ for a version's +.
func (t *transfer) chartLayer(repository name.Repository, version string, settings []remote.Option) (store.Digest, error) {
	isDigest := store.Digest(version).Valid()
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil && !isDigest && t.pin.Archive == "" {
		tags, err := remote.List(repository, settings...)
		if err != nil {
			return "", err
		}
		for i, tag := range tags {
			tags[i] = strings.ReplaceAll(tag, "_", "+")
		}
		if version, err = t.choose(tags); err != nil {
			return "", err
		}
	}
	var reference name.Reference = repository.Tag(strings.ReplaceAll(version, "+", "_"))
	if t.pin.Version = cmp.Or(t.pin.Version, version); isDigest {
		reference = repository.Digest(version)
	}
	found, err := remote.Get(reference, settings...)
	if err != nil {
		return "", err
	}
	if manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest)); err == nil {
		for _, layer := range manifest.Layers {
			if t.manifest = store.Digest(found.Digest.String()); slices.Contains(chartTypes, layer.MediaType) {
				return store.Digest(layer.Digest.String()), nil
			}
		}
	}
	return "", fmt.Errorf("version %s is not a Helm chart", version)
}

// permitRegistry holds a registry's redirects to the grant, where they could change what is fetched.
// A blob's redirects cannot, since a blob is requested by its digest, and its host may differ from day to day.
func (t *transfer) permitRegistry(request *http.Request) error {
	first, redirects := download.First(request)
	if redirects > 0 && path.Base(path.Dir(first.URL.Path)) != "blobs" && first.URL.Path != "/v2/" {
		if err := t.visit(request.URL.String()); err != nil {
			return err
		}
	}
	return download.RequireSecure(request)
}
