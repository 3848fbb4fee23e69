package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/apply"
	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/provenance"
	"github.com/bulkhead/bulkhead/host/internal/remote"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/secret"
	"github.com/bulkhead/bulkhead/host/internal/sops"
	"github.com/bulkhead/bulkhead/host/internal/workspace"
)

// maxRenderTime bounds all of a render's steps, downloads and compiling together.
const maxRenderTime = 10 * time.Minute

// rendering is a Konfiguration's objects.
type rendering struct {
	objects                    []resource.Object
	secrets                    *secret.Masker
	target, revision, checksum string
	fromURL                    bool
	source                     provenance.Source
}

// version is what allowDeletes must name. The revision of a URL never changes.
func (r *rendering) version() string {
	if r.fromURL {
		return r.checksum
	}
	return r.revision
}

// confine leaves a resolver no other grant than the operator's.
func (c *reconciler) confine(resolver *inputs.Resolver) *inputs.Resolver {
	resolver.Allowed, _ = address.ParsePrefixes(c.AllowFetch) // Check has seen them
	resolver.Confined, resolver.MaxSize = true, c.MaxSourceSize
	return resolver
}

func (r *round) render(ctx context.Context, from source, t *tenant) (*rendering, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRenderTime, fmt.Errorf("it took longer than the limit of %s", maxRenderTime))
	defer cancel()
	logger := log.FromContext(ctx)
	notify := func(text string) { logger.Info("rendering", "message", text) }
	w, err := workspace.OpenSource(ctx, from.files, workspace.Options{Konfiguration: &r.k, Policy: r.Policy, ClusterName: r.ClusterName, OperatorLimits: r.Limits, Notify: notify})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	p, err := w.Choose("")
	if err != nil {
		return nil, err
	}

	job := w.Job(p)
	job.Tenant, job.Ceiling, job.Facts.Namespaces = r.key.Namespace, r.Limits.AtMost(job.Ceiling),
		func(ctx context.Context, _ []abi.Destination) (map[string]map[string]string, error) {
			return t.client.NamespaceLabels(ctx)
		}
	if r.k.Spec.Timeout != "" {
		job.Ceiling = job.Ceiling.AtMost(sandbox.Limits{Timeout: r.times.Timeout})
	}
	if job.Keys, err = r.keys(ctx); err != nil {
		return nil, err
	}
	r.confine(job.Inputs).Narrower = func(place address.Address) error {
		return w.Rules.CheckPin(lockfile.Input{Key: lockfile.Key{URL: place.String()}})
	}
	defer r.disk.TrimTenants(r.MaxTenantDisk / 2)
	var pulled atomic.Int64
	job.Find = func(name string) (*plugin.Plugin, error) {
		length, err := r.pull(ctx, w, name)
		if limit := 2 * r.MaxSourceSize; err == nil && pulled.Add(int64(length)) > int64(limit) {
			err = fmt.Errorf("the downloaded plugins together are larger than the limit of %s", limit)
		}
		if err != nil {
			return nil, fmt.Errorf("plugin %s: %w", name, err)
		}
		return w.Catalog.Find(name)
	}
	outcome, err := w.Run(ctx, job)
	if modulesMetric.Add(float64(job.Ran.Load())); err != nil {
		return nil, err
	}
	if err := t.checkDestination(p.Context, outcome.Destinations); err != nil {
		return nil, err
	} else if found := job.FindCiphertext(ctx, outcome.Objects()); found != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%w\nhint: %s", found, apply.DecryptHint))
	}
	if job.Ran.Load() > 0 { // or else it has been said
		for _, text := range outcome.Logs {
			notify(text)
		}
		for _, f := range outcome.Findings {
			r.event(true, "Finding", f.Step+": "+f.Describe())
		}
	}

	// With the keys in it, the checksum cannot confirm a guess at a secret.
	sum := sha256.New()
	sum.Write(job.Keys.Secret())
	for _, item := range outcome.Items {
		sum.Write(item.JSON)
	}
	made := &rendering{outcome.Objects(), job.Masker, w.TargetName(p), from.revision, fmt.Sprintf("%x", sum.Sum(nil)), r.k.Spec.IsURL(), w.Source(job)}
	made.source.Origin = w.Origin(ctx)
	return made, nil
}

// keys are the tenant's alone, and never those of the controller's environment.
func (r *round) keys(ctx context.Context) (*sops.Keyring, error) {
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

// pull puts a pinned plugin in the store, unless it is there, and returns its size. Finding it reports a missing pin.
func (r *round) pull(ctx context.Context, w *workspace.Workspace, name string) (int, error) {
	entry, bounds := w.Catalog.Entries[name], r.bounds()
	if !entry.IsRemote() {
		return 0, nil
	}
	place, err := address.Parse(entry.Source)
	if err == nil {
		err = errors.Join(bounds.Permit(place), w.Rules.CheckDownload(entry.Source))
	}
	lock, lockErr := w.Catalog.Lock()
	downloads, storeErr := cache.Downloads()
	pin := lock.Plugins[name]
	if err = cmp.Or(err, lockErr, storeErr); err != nil || pin.Source != entry.Source {
		return 0, err
	} else if module, err := downloads.Get(pin.Digest); err == nil {
		return len(module), nil
	}
	module, err := remote.Module(ctx, entry.Source, pin.Digest, bounds)
	if err = cmp.Or(err, verify(string(pin.Digest), module)); err == nil {
		_, err = downloads.Put(module)
	}
	return len(module), err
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
