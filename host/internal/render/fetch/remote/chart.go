package remote

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// release is one version of a chart in a repository's index.
type release struct {
	Version string
	URLs    []string
	Digest  string
}

// repositoryChart pins the archive and not the index, which changes with every release.
func (t *transfer) repositoryChart(ctx context.Context) ([]byte, error) {
	if t.pin.Archive != "" {
		return t.get(ctx, t.pin.Archive)
	}
	repository, _ := url.Parse(t.pin.URL) // it has parsed before
	indexURL := repository.JoinPath("index.yaml")
	data, err := t.get(ctx, indexURL.String())
	if err != nil {
		return nil, fmt.Errorf("index.yaml: %w", err)
	}
	data = entriesOf(data, t.pin.Chart)
	if t.Size > 0 { // it is a tenant's
		if err := object.CheckValues(data, maxIndexValues); err != nil {
			return nil, fmt.Errorf("index.yaml: %w", err)
		}
	}
	var index struct{ Entries map[string][]release }
	if err := yaml.Unmarshal(data, &index); err != nil || index.Entries == nil {
		return nil, fmt.Errorf("its index.yaml is not that of a chart repository")
	}
	releases := slices.DeleteFunc(index.Entries[t.pin.Chart], func(r release) bool { return len(r.URLs) == 0 })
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
	}
	t.pin.Archive = archive.String()
	if data, err = t.get(ctx, t.pin.Archive); err != nil {
		return nil, fmt.Errorf("%s: %w", path.Base(archive.Path), err)
	}
	if listed := store.Digest("sha256:" + strings.TrimPrefix(chosen.Digest, "sha256:")); listed.Valid() && listed != store.DigestOf(data) {
		return nil, problem.New("%s does not have the digest that index.yaml gives it", path.Base(archive.Path)).Hint("tell the repository's owner")
	}
	return data, nil
}

// maxIndexValues allows some thousand versions of one chart.
const maxIndexValues = 2 << 20

// entriesOf returns an index with just one chart, if it is laid out as Helm writes it. A whole one can
// take twenty times its size to parse.
func entriesOf(index []byte, chart string) []byte {
	_, rest, found := bytes.Cut(index, []byte("\n  "+chart+":\n"))
	if !found {
		return index
	}
	if end := nextChart.FindIndex(rest); end != nil {
		rest = rest[:end[0]]
	}
	if bytes.Contains(rest, []byte(": *")) || bytes.Contains(rest, []byte("- *")) { // its anchor may be elsewhere
		return index
	}
	return slices.Concat([]byte("entries:\n  "+chart+":\n"), rest)
}

var nextChart = regexp.MustCompile(`(?m)^(  )?[^\s#-]`)

// choose picks as Helm does: the very version, or else the latest in the range.
func (t *transfer) choose(versions []string) (string, error) {
	if len(versions) == 0 {
		return "", fmt.Errorf("the repository has no chart %s", t.pin.Chart)
	}
	if slices.Contains(versions, t.pin.Ref) {
		return t.pin.Ref, nil
	}
	wanted, err := semver.NewConstraint(cmp.Or(t.pin.Ref, "*"))
	if err != nil {
		return "", fmt.Errorf("%q is not a version, or a range of them", t.pin.Ref)
	}
	var known []*semver.Version
	for _, version := range versions {
		if parsed, err := semver.NewVersion(version); err == nil {
			known = append(known, parsed)
		}
	}
	slices.SortStableFunc(known, func(a, b *semver.Version) int { return b.Compare(a) })
	var latest []string
	for _, version := range known {
		if wanted.Check(version) {
			return version.Original(), nil
		}
		latest = append(latest, version.Original())
	}
	return "", problem.New("no version of the chart is %s", wanted).Hint("the latest are %s", strings.Join(latest[:min(len(latest), 5)], ", "))
}

const chartType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func (t *transfer) registryChart(ctx context.Context) (data []byte, err error) {
	if err := t.visit(t.pin.URL); err != nil {
		return nil, err
	}
	repository, err := name.NewRepository(strings.TrimPrefix(t.pin.URL, "oci://"), name.StrictValidation)
	if err != nil {
		return nil, problem.New("it is not an OCI repository").Hint("write oci://REGISTRY/REPOSITORY, and give the version apart")
	}
	r := registry{repository.Tag("latest")}
	settings := download.Client{Permit: t.permitRegistry}.Registry(ctx)
	digest := t.pin.Digest
	if digest == "" {
		if digest, err = t.chartLayer(repository, settings); err != nil {
			return nil, r.explain(err)
		}
	}
	data, err = r.read(digest, settings, t.readInput)
	return data, r.explain(err)
}

// chartLayer finds the archive of the wanted version. A tag has _ for a version's +.
func (t *transfer) chartLayer(repository name.Repository, settings []remote.Option) (store.Digest, error) {
	t.pin.Version = t.pin.Ref
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(t.pin.Ref, "v")); err != nil {
		tags, err := remote.List(repository, settings...)
		if err != nil {
			return "", err
		}
		for i, tag := range tags {
			tags[i] = strings.ReplaceAll(tag, "_", "+")
		}
		if t.pin.Version, err = t.choose(tags); err != nil {
			return "", err
		}
	}
	found, err := remote.Get(repository.Tag(strings.ReplaceAll(t.pin.Version, "+", "_")), settings...)
	if err != nil {
		return "", err
	}
	if manifest, err := v1.ParseManifest(strings.NewReader(string(found.Manifest))); err == nil {
		for _, layer := range manifest.Layers {
			if layer.MediaType == chartType {
				return store.Digest(layer.Digest.String()), nil
			}
		}
	}
	return "", fmt.Errorf("version %s is not a Helm chart", t.pin.Version)
}

// permitRegistry holds a registry's redirects to the grant, where they could change what is fetched.
// A blob's cannot, since it is asked for by its digest, and its host may differ from day to day.
func (t *transfer) permitRegistry(request *http.Request) error {
	first, redirects := download.First(request)
	if redirects > 0 && path.Base(path.Dir(first.URL.Path)) != "blobs" && first.URL.Path != "/v2/" {
		if err := t.visit(request.URL.String()); err != nil {
			return err
		}
	}
	return download.RequireSecure(request)
}
