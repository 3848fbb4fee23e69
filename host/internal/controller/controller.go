// Package controller keeps Konfigurations applied. It renders through package render
// and applies through package cluster, as the commands do.
package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	watched "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/version"
)

// name is the name of the controller, and of its objects.
const name = "bulkhead-controller"

// Options are the operator's flags.
type Options struct {
	AllowFetch            []string
	DefaultServiceAccount string
	NoCrossNamespace      bool // for sources and for dependencies
	NoForeignSources      bool
	Context               string // of the kubeconfig that the controller runs with, if it has one
	NoKubeconfigs         bool
	Policy                string
	ClusterName           string
	Limits                sandbox.Limits // the highest that a tenant's plugin runs with
	MaxSourceSize         size.Bytes
	MaxTenantDisk         size.Bytes
	Concurrent            int
	Selector              string // of the Konfigurations that are this shard's
	LeaderElect           bool
	LeaderNamespace       string

	MetricsAddress, HealthAddress string // empty for none
}

// Check refuses options that the controller could not start with.
func (o Options) Check() error {
	if _, err := address.ParsePrefixes(o.AllowFetch); err != nil {
		return fmt.Errorf("--allow-fetch %w", err)
	}
	for _, prefix := range o.AllowFetch {
		if !strings.HasPrefix(prefix, "http") && !strings.HasPrefix(prefix, "oci://") {
			return fmt.Errorf("--allow-fetch %s: tenants can fetch only over http, https and oci, since the controller has neither ssh nor their keys", address.Show(prefix))
		}
	}
	if _, err := labels.Parse(o.Selector); err != nil {
		return fmt.Errorf("--watch-label-selector: %w", err)
	}
	if o.Concurrent < 2 {
		return errors.New("--concurrent must be at least 2, or one tenant would hold up all")
	}
	return nil
}

// shard names the instances that share a selector.
func (o Options) shard() string {
	if o.Selector == "" {
		return name
	}
	return fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(o.Selector)))
}

func emptyKonfiguration() *unstructured.Unstructured {
	object := new(unstructured.Unstructured)
	object.SetGroupVersionKind(konfiguration.Kind)
	return object
}

// Run runs the controller until the context ends, or it is no longer the leader.
func Run(ctx context.Context, config *rest.Config, options Options, log logr.Logger) error {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, name+"/"+version.String() // the server has its own flow control
	own, err := kube.New(config)
	if err != nil {
		return err
	}
	if _, err := own.Discover().Find(ctx, konfiguration.Kind); errors.Is(err, kube.ErrNoKind) {
		return problem.New("the cluster has no Konfigurations").Hint("install them: bulkhead controller manifests --crd-only | kubectl apply --server-side -f -")
	} else if err != nil {
		return err
	}
	m, err := newManager(config, options, log)
	if err != nil {
		return err
	}

	r := &reconciler{Options: options, artifacts: newArtifacts(), config: config, own: own, cached: m.GetClient(), events: m.GetEventRecorder(name)}
	defer r.runtime.Close()
	c, err := controller.New("konfiguration", m, controller.Options{
		Reconciler: r, MaxConcurrentReconciles: options.Concurrent,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 10*time.Second),
	})
	if err != nil {
		return err
	}
	err = errors.Join(
		c.Watch(watched.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			wake := func(k key) { queue.Add(reconcile.Request{NamespacedName: k}) }
			r.watches, r.turns = newWatches(ctx, wake), newTurns(max(1, options.Concurrent/4), wake)
			return nil
		})),
		c.Watch(watched.Kind[client.Object](m.GetCache(), emptyKonfiguration(), &handler.EnqueueRequestForObject{},
			predicate.Or[client.Object](predicate.Funcs{UpdateFunc: r.supersede}, predicate.AnnotationChangedPredicate{}))),
		m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("ping", healthz.Ping),
	)
	if err != nil {
		return err
	}
	registerMetrics()
	return m.Start(ctx)
}

func newManager(config *rest.Config, options Options, log logr.Logger) (manager.Manager, error) {
	selector, err := labels.Parse(options.Selector)
	if err != nil {
		return nil, err
	}
	metrics := metricsserver.Options{BindAddress: options.MetricsAddress}
	if metrics.BindAddress == "" {
		metrics.BindAddress = "0"
	}
	return manager.New(config, manager.Options{
		Scheme: runtime.NewScheme(), Logger: log, Metrics: metrics, HealthProbeBindAddress: options.HealthAddress,
		Cache:  cache.Options{DefaultLabelSelector: selector, DefaultTransform: cache.TransformStripManagedFields()},
		Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}, FieldOwner: name},

		LeaderElection: options.LeaderElect, LeaderElectionID: options.shard(), LeaderElectionNamespace: options.LeaderNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
}
