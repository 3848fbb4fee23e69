package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

// sighting is what a look-up found. With no error, a nil object does not exist.
type sighting[T any] struct {
	object T
	err    error
}

// lookup reads many objects in few requests: one list for each kind, of the
// objects with the set's label, and further requests only for objects that the list lacked.
type lookup[T metav1.Object] struct {
	get      func(context.Context, kube.Ref) (T, error)
	list     func(ctx context.Context, r kube.Resource, namespace, selector string) ([]T, error)
	selector string
	few      int // this many objects of a kind are read one by one

	mu    sync.Mutex
	found map[object.ID]sighting[T]
}

// lookUpMeta reads the metadata of refs. It also returns other objects of their kinds that have the set's label.
func (r *run) lookUpMeta(ctx context.Context, refs []kube.Ref) (map[object.ID]sighting[*metav1.ObjectMeta], error) {
	l := lookup[*metav1.ObjectMeta]{get: r.client.GetMeta, list: r.client.ListMeta, selector: labelPartOf + "=" + r.setID}
	return l.all(ctx, refs)
}

func (r *run) lookUpWhole(ctx context.Context, refs []kube.Ref) (map[object.ID]sighting[*unstructured.Unstructured], error) {
	l := lookup[*unstructured.Unstructured]{get: r.client.Get, list: r.client.List, selector: labelPartOf + "=" + r.setID, few: 4}
	return l.all(ctx, refs)
}

func (l *lookup[T]) all(ctx context.Context, refs []kube.Ref) (map[object.ID]sighting[T], error) {
	l.found = make(map[object.ID]sighting[T], len(refs))
	kinds := groupRefs(refs, func(ref kube.Ref) schema.GroupKind { return groupKind(ref.ID()) })
	err := each(ctx, kinds, func(kind []kube.Ref) error {
		if len(kind) <= l.few {
			return nil
		}
		namespaces := groupRefs(kind, func(ref kube.Ref) string { return ref.Namespace })
		if len(namespaces) > 1 {
			if err := l.listInto(ctx, kind, "", l.selector); !apierrors.IsForbidden(err) {
				return err
			}
		}
		return each(ctx, namespaces, func(refs []kube.Ref) error {
			return unlessForbidden(l.listInto(ctx, refs, refs[0].Namespace, l.selector))
		})
	})
	if err != nil {
		return nil, err
	}

	// The rest are new, or someone else's.
	crowded := filter(groupRefs(l.unseen(refs), func(ref kube.Ref) kube.Ref { return ref.Ref(ref.Namespace, "") }),
		func(refs []kube.Ref) bool { return len(refs) > workers })
	err = each(ctx, crowded, func(refs []kube.Ref) error {
		return unlessForbidden(l.listInto(ctx, refs, refs[0].Namespace, ""))
	})
	if err != nil {
		return nil, err
	}
	return l.found, each(ctx, l.unseen(refs), func(ref kube.Ref) error {
		obj, err := l.get(ctx, ref)
		if fatal(ctx, err) {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.found[ref.ID()] = sighting[T]{obj, err}
		return nil
	})
}

func (l *lookup[T]) unseen(refs []kube.Ref) []kube.Ref {
	return filter(refs, func(ref kube.Ref) bool { _, seen := l.found[ref.ID()]; return !seen })
}

// listInto lists the kind of refs. It returns an error that is fatal or that a
// narrower request may avoid, and records any other as the answer for refs.
func (l *lookup[T]) listInto(ctx context.Context, refs []kube.Ref, namespace, selector string) error {
	kind := refs[0].Resource
	objects, err := l.list(ctx, kind, namespace, selector)
	if fatal(ctx, err) || apierrors.IsForbidden(err) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || selector == "" {
		for _, ref := range refs {
			l.found[ref.ID()] = sighting[T]{err: err}
		}
	}
	for _, obj := range objects {
		id := kind.Ref(obj.GetNamespace(), obj.GetName()).ID()
		if _, wanted := l.found[id]; wanted || selector != "" {
			l.found[id] = sighting[T]{object: obj}
		}
	}
	return nil
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func groupRefs[K comparable](refs []kube.Ref, key func(kube.Ref) K) [][]kube.Ref {
	groups := map[K][]kube.Ref{}
	for _, ref := range refs {
		groups[key(ref)] = append(groups[key(ref)], ref)
	}
	return slices.Collect(maps.Values(groups))
}

// listIn lists a kind in some namespaces, and perhaps in others. The namespace "" asks for all.
// It also returns the namespaces in which we may not list it.
func listIn[T any](ctx context.Context, kind kube.Resource, namespaces map[string]bool, list func(context.Context, kube.Resource, string, string) ([]T, error)) (all []T, hidden map[string]bool, err error) {
	if len(namespaces) > 1 {
		if all, err = list(ctx, kind, "", ""); err == nil {
			return all, nil, nil
		}
	}
	var mu sync.Mutex
	all, hidden = nil, map[string]bool{}
	err = each(ctx, filter(slices.Collect(maps.Keys(namespaces)), func(namespace string) bool { return namespace != "" }), func(namespace string) error {
		found, err := list(ctx, kind, namespace, "")
		mu.Lock()
		defer mu.Unlock()
		all, hidden[namespace] = append(all, found...), apierrors.IsForbidden(err)
		if unlessForbidden(err) != nil {
			return fmt.Errorf("list the %s in namespace %s: %w", kind.Plural, namespace, err)
		}
		return nil
	})
	return all, hidden, err
}
