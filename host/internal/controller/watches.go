package controller

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// followed is an object whose changes wake a Konfiguration.
type followed struct {
	kube.Ref
	cluster watchedCluster
	member  bool // of a set, so that only such objects need be watched
}

// stream is what one watch covers.
type stream struct {
	cluster  string
	resource schema.GroupVersionResource
	members  bool

	namespace string // empty for all; a kubeconfig may have rights in only one
}

func (f followed) stream() stream {
	s := stream{cluster: f.cluster.id, resource: schema.GroupVersionResource{Group: f.Group, Version: f.Version, Resource: f.Plural}, members: f.member}
	if s.cluster != "" {
		s.namespace = f.Namespace
	}
	return s
}

// everyName, in place of a name, follows all objects of a kind.
const everyName = "*"

func (f followed) name() string { return cache.NewObjectName(f.Namespace, f.Name).String() }

// watches has one watch of metadata for each kind in each cluster, for as long as any
// Konfiguration follows an object of it.
type watches struct {
	ctx  context.Context // the manager's context
	wake func(key)

	mu        sync.Mutex
	open      map[stream]*watch
	following map[key][]followed
}

type watch struct {
	informer  cache.SharedIndexInformer
	stop      context.CancelFunc
	followers map[string][]key // by the object's name
}

// sighting is all that is kept of a watched object.
type sighting struct {
	metav1.ObjectMeta
	fingerprint cluster.Fingerprint
}

func newWatches(ctx context.Context, wake func(key)) *watches {
	return &watches{ctx: ctx, wake: wake, open: map[stream]*watch{}, following: map[key][]followed{}}
}

// follow replaces what a Konfiguration follows, and wakes it if any of that is new, since an
// event may have passed before now.
func (w *watches) follow(k key, objects []followed) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.following[k]
	for _, f := range before {
		followers := w.open[f.stream()].followers
		if followers[f.name()] = slices.DeleteFunc(followers[f.name()], func(other key) bool { return other == k }); len(followers[f.name()]) == 0 {
			delete(followers, f.name())
		}
	}
	for _, f := range objects {
		if w.open[f.stream()] == nil {
			w.open[f.stream()] = w.start(f)
		}
		followers := w.open[f.stream()].followers
		followers[f.name()] = append(followers[f.name()], k)
	}
	for _, f := range before {
		if one := w.open[f.stream()]; one != nil && len(one.followers) == 0 {
			one.stop()
			delete(w.open, f.stream())
		}
	}
	if w.following[k] = objects; objects == nil {
		delete(w.following, k)
	} else if slices.ContainsFunc(objects, unknownTo(before)) {
		w.wake(k)
	}
}

func unknownTo(before []followed) func(followed) bool {
	known := make(map[kube.Ref]bool, len(before))
	for _, f := range before {
		known[f.Ref] = true
	}
	return func(f followed) bool { return !known[f.Ref] }
}

func (w *watches) start(f followed) *watch {
	ctx, stop := context.WithCancel(w.ctx)
	client := metadata.NewForConfigOrDie(f.cluster.config) // a client has been made from it before
	one := &watch{stop: stop, followers: map[string][]key{}}
	one.informer = metadatainformer.NewFilteredMetadataInformer(client, f.stream().resource, f.stream().namespace, 0, nil, func(options *metav1.ListOptions) {
		if f.member {
			options.LabelSelector = cluster.MemberSelector
		}
	}).Informer()
	changed := func(object any) {
		name, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(object) // it has metadata
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, k := range slices.Concat(one.followers[name], one.followers[everyName]) {
			w.wake(k)
		}
	}
	// These fail only once the informer runs.
	_ = one.informer.SetTransform(shrink)
	_, _ = one.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) }})
	go one.informer.RunWithContext(ctx)
	go func() { // what was deleted before the first list has no event
		if cache.WaitForCacheSync(ctx.Done(), one.informer.HasSynced) {
			w.mu.Lock()
			defer w.mu.Unlock()
			for _, followers := range one.followers {
				for _, k := range followers {
					w.wake(k)
				}
			}
		}
	}()
	return one
}

func shrink(object any) (any, error) {
	live, whole := object.(*metav1.PartialObjectMetadata)
	if !whole {
		return object, nil
	}
	seen := &sighting{metav1.ObjectMeta{Namespace: live.Namespace, Name: live.Name, ResourceVersion: live.ResourceVersion}, cluster.FingerprintOf(&live.ObjectMeta)}
	if live.Labels[corev1.LabelMetadataName] == live.Name { // a Namespace, which selectors may match
		seen.Labels, seen.DeletionTimestamp = live.Labels, live.DeletionTimestamp
	}
	return seen, nil
}

// namespaces returns the labels of the Namespaces that the watch has seen and that are not being deleted.
func (w *watches) namespaces(f followed) (labels map[string]map[string]string, known bool) {
	w.mu.Lock()
	one := w.open[f.stream()]
	w.mu.Unlock()
	if one == nil || !one.informer.HasSynced() {
		return nil, false
	}
	labels = map[string]map[string]string{}
	for _, object := range one.informer.GetStore().List() {
		if seen, ok := object.(*sighting); ok && seen.DeletionTimestamp == nil {
			labels[seen.Name] = seen.Labels
		}
	}
	return labels, true
}

// fingerprint returns what the watch last saw of an object, which is zero if there is none.
func (w *watches) fingerprint(f followed) (_ cluster.Fingerprint, known bool) {
	w.mu.Lock()
	one := w.open[f.stream()]
	w.mu.Unlock()
	if one == nil || !one.informer.HasSynced() {
		return cluster.Fingerprint{}, false
	}
	object, _, _ := one.informer.GetStore().GetByKey(f.name()) // a store in memory does not fail
	if seen, exists := object.(*sighting); exists {
		return seen.fingerprint, true
	}
	return cluster.Fingerprint{}, true
}
