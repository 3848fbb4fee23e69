package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/release"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// maxRenderTime bounds all of a render's steps, downloads and compiling together.
const maxRenderTime = 10 * time.Minute

// rendering is a Konfiguration's objects.
type rendering struct {
	provenance.Record
	objects  []object.Object
	checksum string
	fromURL  bool
}

// version is what allowDeletes must name. The revision of a URL never changes.
func (r *rendering) version() string {
	if r.fromURL {
		return r.checksum
	}
	return r.Revision
}

func (r *reconciliation) render(ctx context.Context, from fetched, t *tenant) (*rendering, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRenderTime, problem.Limit.New("it took longer than the limit of %s", maxRenderTime))
	defer cancel()
	s, err := r.k.Open(files.InMemory(from.files), abi.SourceDir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	s.Stated.Revision = from.revision
	keys, err := r.keys(ctx)
	if err != nil {
		return nil, err
	}
	grants := render.Grants{Policy: r.Policy, Fetch: r.AllowFetch, Limits: r.Limits, Decrypt: true}
	if r.k.Spec.Timeout != "" {
		grants.Limits = grants.Limits.AtMost(sandbox.Limits{Timeout: r.times.Timeout})
	}
	request := render.Request{Source: s, Notify: func(text string) { log.FromContext(ctx).Info("rendering", "message", text) }}
	request.Facts = render.Facts{ClusterName: r.ClusterName, Namespaces: r.liveNamespaces(t)}
	if request.Trust, err = render.Tenant(ctx, s, grants, r.key.Namespace, keys, r.MaxSourceSize); err != nil {
		return nil, err
	} else if request.Pipeline, err = s.Choose(""); err != nil {
		return nil, err
	}

	defer r.runtime.TrimTenants(r.MaxTenantDisk / 2)
	place := release.Place{Connect: func(provenance.Destination) (cluster.Site, error) {
		return cluster.Site{Client: t.client, ParentClient: t.parentClient, Set: r.set(), Adopt: r.k.Spec.Adopt}, nil
	}}
	result, err := place.Render(ctx, &r.runtime, request)
	modulesMetric.Add(float64(result.ModulesRun))
	if err = cmp.Or(err, t.checkDestination(result.Destination), result.CheckApplicable()); err != nil {
		return nil, err
	}
	if result.ModulesRun > 0 { // a cached render's logs and findings have been reported before
		for _, text := range result.Logs {
			request.Notify(text)
		}
		for _, f := range result.Findings {
			r.event(true, "Finding", f.String())
		}
	}
	// With the keys in it, the checksum cannot confirm a guess at a secret.
	sum := sha256.New()
	sum.Write(keys.Secret())
	if result.Release != nil { // lookups may have brought Secrets
		sum.Write(result.Release.Seed.Secret)
	}
	for _, item := range result.Items {
		sum.Write(item.JSON)
	}
	return &rendering{result.Record, result.Objects(), fmt.Sprintf("%x", sum.Sum(nil)), r.k.Spec.IsURL()}, nil
}

// keys returns the tenant's decryption keys, and never keys from the controller's environment.
func (r *reconciliation) keys(ctx context.Context) (*sops.Keyring, error) {
	const hint = "spec.decryption.secretRef must name a Secret that has the key"
	if r.k.Spec.Decryption == nil {
		return sops.From(hint), nil
	}
	data, err := r.secret(ctx, "decryption", *r.k.Spec.Decryption)
	var files [][]byte
	for _, name := range slices.Sorted(maps.Keys(data)) {
		files = append(files, data[name])
	}
	return sops.From(hint, files...), err
}

func (a *applied) snapshot() *konfiguration.Snapshot {
	kinds := map[string]map[string]string{}
	for ref := range a.members {
		if kinds[ref.Namespace] == nil {
			kinds[ref.Namespace] = map[string]string{}
		}
		kinds[ref.Namespace][schema.GroupVersionKind{Group: ref.Group, Version: ref.Version, Kind: ref.Kind}.String()] = ref.Kind
	}
	s := &konfiguration.Snapshot{Checksum: a.checksum, Entries: []konfiguration.SnapshotEntry{}}
	for _, namespace := range slices.Sorted(maps.Keys(kinds)) {
		s.Entries = append(s.Entries, konfiguration.SnapshotEntry{Namespace: namespace, Kinds: kinds[namespace]})
	}
	return s
}
