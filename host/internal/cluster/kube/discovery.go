package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// ErrNoKind means that the server answered, and does not serve a kind. An API
// that fails to answer gives another error: its objects may well exist.
var ErrNoKind = errors.New("the cluster does not serve this kind")

// Discovery finds resources. It asks about each API version once, and only
// when needed, so that a broken API troubles only those who use it.
type Discovery struct {
	client   *Client
	mu       sync.Mutex
	versions map[schema.GroupVersion]func() ([]metav1.APIResource, error)
}

// Discover returns a Discovery that knows nothing yet.
func (c *Client) Discover() *Discovery {
	return &Discovery{client: c, versions: map[schema.GroupVersion]func() ([]metav1.APIResource, error){}}
}

// get leaves into as it is if there is no such document.
func (d *Discovery) get(ctx context.Context, path string, into any) error {
	body, err := d.client.do(ctx, request{method: http.MethodGet, path: path, accept: acceptJSON})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (d *Discovery) resources(ctx context.Context, gv schema.GroupVersion) ([]metav1.APIResource, error) {
	d.mu.Lock()
	load := d.versions[gv]
	if load == nil {
		load = sync.OnceValues(func() ([]metav1.APIResource, error) {
			var list metav1.APIResourceList
			if err := d.get(ctx, groupPath(gv.Group, gv.Version), &list); err != nil {
				return nil, fmt.Errorf("the API %s is unavailable: %w", gv, err)
			}
			return slices.DeleteFunc(list.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") }), nil
		})
		d.versions[gv] = load
	}
	d.mu.Unlock()
	return load()
}

// Find returns the resource for one version of a kind.
func (d *Discovery) Find(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	resources, err := d.resources(ctx, gvk.GroupVersion())
	if err != nil {
		return Resource{}, err
	}
	for _, r := range resources {
		if r.Kind == gvk.Kind {
			return Resource{gvk.Group, gvk.Version, r.Kind, r.Name, r.Namespaced}, nil
		}
	}
	return Resource{}, ErrNoKind
}

// FindAnyVersion is like Find, but falls back on the kind's other versions.
// The version in gvk may be empty.
func (d *Discovery) FindAnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Resource, error) {
	if gvk.Group == "" {
		gvk.Version = "v1"
		return d.Find(ctx, gvk)
	}
	if gvk.Version != "" {
		if r, err := d.Find(ctx, gvk); !errors.Is(err, ErrNoKind) {
			return r, err
		}
	}
	var group metav1.APIGroup
	if err := d.get(ctx, "/apis/"+url.PathEscape(gvk.Group), &group); err != nil {
		return Resource{}, fmt.Errorf("the API group %s is unavailable: %w", gvk.Group, err)
	}
	for _, version := range group.Versions {
		gvk.Version = version.Version
		if r, err := d.Find(ctx, gvk); !errors.Is(err, ErrNoKind) {
			return r, err
		}
	}
	return Resource{}, ErrNoKind
}

// CheckUnserved returns an error if an API of Kubernetes' own is still there, although it seems to
// have no kinds, as when a proxy answers 404 for it.
func (d *Discovery) CheckUnserved(ctx context.Context, gv schema.GroupVersion) error {
	resources, err := d.resources(ctx, gv)
	if err != nil || len(resources) > 0 || strings.Contains(gv.Group, ".") && !strings.HasSuffix(gv.Group, ".k8s.io") {
		return err
	}
	var groups metav1.APIGroupList
	if err := d.get(ctx, "/apis", &groups); err != nil {
		return err
	}
	if gv.Group == "" || len(groups.Groups) == 0 || slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool {
		return slices.ContainsFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.GroupVersion == gv.String() })
	}) {
		return fmt.Errorf("the cluster has the API %s, and yet answers 404 for it", gv)
	}
	return nil
}

// SchemaOf returns the OpenAPI schema of a custom resource, or nil for any other kind. It reads the CRD or, if
// that is forbidden, what the server publishes to every user.
func (d *Discovery) SchemaOf(ctx context.Context, r Resource) (map[string]any, error) {
	crd, err := d.client.Get(ctx, CRDs.Ref("", r.Plural+"."+r.Group))
	if crd != nil {
		return SchemaIn(crd.Object, r.Version), nil
	}
	if !apierrors.IsForbidden(err) {
		return nil, err
	}
	var published struct {
		Components struct {
			Schemas map[string]map[string]any `json:"schemas"`
		} `json:"components"`
	}
	err = d.get(ctx, "/openapi/v3"+groupPath(r.Group, r.Version), &published)
	name := strings.Split(r.Group, ".")
	slices.Reverse(name)
	return published.Components.Schemas[strings.Join(append(name, r.Version, r.Kind), ".")], err
}

// SchemaIn returns the schema that a CRD has for a version, or nil.
func SchemaIn(crd map[string]any, version string) map[string]any {
	for _, defined := range object.Field[[]any](crd, "spec", "versions") {
		if object.Field[string](defined, "name") == version {
			return object.Field[map[string]any](defined, "schema", "openAPIV3Schema")
		}
	}
	return nil
}

// served returns every API version, and has asked for the resources of each.
func (d *Discovery) served(ctx context.Context, skip []schema.GroupVersion) ([]schema.GroupVersion, error) {
	var groups metav1.APIGroupList
	if err := d.get(ctx, "/apis", &groups); err != nil {
		return nil, err
	}
	if len(groups.Groups) == 0 {
		return nil, errors.New("the server lists no API groups")
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			if gv := (schema.GroupVersion{Group: group.Name, Version: version.Version}); !slices.Contains(skip, gv) {
				versions = append(versions, gv)
			}
		}
	}
	var warm sync.WaitGroup
	for _, gv := range versions {
		warm.Go(func() { _, _ = d.resources(ctx, gv) }) // the caller meets the errors
	}
	warm.Wait()
	return versions, nil
}

// Deletable returns one version of each resource whose objects can be listed and deleted. It also returns an
// error for each API that does not answer, except the APIs in skip.
func (d *Discovery) Deletable(ctx context.Context, skip []schema.GroupVersion) (found []Resource, failures error) {
	versions, failures := d.served(ctx, skip)
	seen := map[schema.GroupResource]bool{}
	for _, gv := range versions {
		resources, err := d.resources(ctx, gv)
		failures = errors.Join(failures, err)
		for _, r := range resources {
			key := schema.GroupResource{Group: gv.Group, Resource: r.Name}
			if !seen[key] && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				seen[key] = true
				found = append(found, Resource{gv.Group, gv.Version, r.Kind, r.Name, r.Namespaced})
			}
		}
	}
	return found, failures
}

// Describe returns the cluster's version and kinds. An API that does not answer is listed with no kinds.
func (d *Discovery) Describe(ctx context.Context) (about abi.Cluster, _ error) {
	if err := d.get(ctx, "/version", &about); err != nil {
		return about, err
	}
	down, err := d.down(ctx)
	if err != nil {
		return about, err
	}
	for _, gv := range down {
		about.APIVersions = append(about.APIVersions, gv.String())
	}
	versions, err := d.served(ctx, down)
	for _, gv := range versions {
		about.APIVersions = append(about.APIVersions, gv.String())
		resources, failure := d.resources(ctx, gv)
		if IsUnreachable(failure) {
			return about, failure
		}
		for _, r := range resources {
			about.APIVersions = append(about.APIVersions, gv.String()+"/"+r.Kind)
		}
	}
	slices.Sort(about.APIVersions)
	return about, cmp.Or(err, ctx.Err())
}

// down returns the APIs that the server itself cannot reach, so that nobody waits for them. A server before
// 1.30 reports none.
func (d *Discovery) down(ctx context.Context) (down []schema.GroupVersion, _ error) {
	var list apidiscovery.APIGroupDiscoveryList
	body, err := d.client.do(ctx, request{method: http.MethodGet, path: "/apis", accept: acceptJSON + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList," + acceptJSON})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(body, &list)
	for _, group := range list.Items {
		for _, version := range group.Versions {
			if version.Freshness == apidiscovery.DiscoveryFreshnessStale {
				down = append(down, schema.GroupVersion{Group: group.Name, Version: version.Version})
			}
		}
	}
	return down, err
}
