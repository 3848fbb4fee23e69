package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

const (
	acceptJSON = "application/json"
	acceptMeta = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetaList = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1," +
		"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

	metaPageSize   = "5000"
	objectPageSize = "500"
)

// call sends r to one object.
func (c *Client) call(ctx context.Context, ref Ref, r request) (body []byte, err error) {
	if r.path, err = ref.path(); err != nil {
		return nil, err
	}
	return c.do(ctx, r)
}

// GetInto reads an object into a Go type, and reports whether it exists.
func (c *Client) GetInto(ctx context.Context, ref Ref, into any) (bool, error) {
	body, err := c.call(ctx, ref, request{method: http.MethodGet, accept: acceptJSON})
	if IsAbsent(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, json.Unmarshal(body, into)
}

// Get returns an object, or nil if there is none.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if found, err := c.GetInto(ctx, ref, &object.Object); !found || err != nil {
		return nil, err
	}
	return &object, nil
}

// GetMeta returns an object's metadata, or nil if there is no such object.
func (c *Client) GetMeta(ctx context.Context, ref Ref) (*metav1.ObjectMeta, error) {
	meta, err := asMeta(c.call(ctx, ref, request{method: http.MethodGet, accept: acceptMeta}))
	if IsAbsent(err) {
		return nil, nil
	}
	return meta, err
}

// ListMeta returns the metadata of the objects that match a label selector. An
// empty namespace means all of them, and an empty selector matches anything.
func (c *Client) ListMeta(ctx context.Context, r Resource, namespace, selector string) ([]*metav1.ObjectMeta, error) {
	var items []*metav1.ObjectMeta
	err := c.list(ctx, r.collectionPath(namespace), selector, acceptMetaList, metaPageSize, func() { items = nil }, func(body []byte) (string, error) {
		var page metav1.PartialObjectMetadataList
		err := decode(body, &page)
		for i := range page.Items {
			items = append(items, &page.Items[i].ObjectMeta)
		}
		return page.Continue, err
	})
	return items, err
}

// List is like ListMeta, for whole objects.
func (c *Client) List(ctx context.Context, r Resource, namespace, selector string) ([]*unstructured.Unstructured, error) {
	var items []*unstructured.Unstructured
	err := c.list(ctx, r.collectionPath(namespace), selector, acceptJSON, objectPageSize, func() { items = nil }, func(body []byte) (string, error) {
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []map[string]any `json:"items"`
		}
		err := json.Unmarshal(body, &page)
		for _, fields := range page.Items {
			// The items of a built-in kind's list do not say what they are.
			item := &unstructured.Unstructured{Object: fields}
			item.SetAPIVersion(r.APIVersion())
			item.SetKind(r.Kind)
			items = append(items, item)
		}
		return page.Metadata.Continue, err
	})
	return items, err
}

func (c *Client) list(ctx context.Context, path, selector, accept, pageSize string, reset func(), read func([]byte) (next string, err error)) error {
	query := url.Values{"limit": {pageSize}}
	if selector != "" {
		query.Set("labelSelector", selector)
	}
	for {
		body, err := c.do(ctx, request{method: http.MethodGet, path: path, query: query, accept: accept})
		if apierrors.IsResourceExpired(err) && query.Has("continue") { // the snapshot is gone, so all must come at once
			query.Del("continue")
			query.Del("limit")
			reset()
			continue
		} else if err != nil {
			return err
		}
		next, err := read(body)
		if next == "" || err != nil {
			return err
		}
		query.Set("continue", next)
	}
}

func asMeta(body []byte, err error) (*metav1.ObjectMeta, error) {
	if err != nil {
		return nil, err
	}
	var partial metav1.PartialObjectMetadata
	if err := decode(body, &partial); err != nil {
		return nil, fmt.Errorf("read the server's answer: %w", err)
	}
	return &partial.ObjectMeta, nil
}

func asObject(body []byte, err error) (*unstructured.Unstructured, error) {
	if err != nil {
		return nil, err
	}
	var object unstructured.Unstructured
	if err := json.Unmarshal(body, &object.Object); err != nil {
		return nil, fmt.Errorf("read the server's answer: %w", err)
	}
	return &object, nil
}

// MetaOf returns the metadata of a whole object, or nil for nil.
func MetaOf(object *unstructured.Unstructured) *metav1.ObjectMeta {
	if object == nil {
		return nil
	}
	return &metav1.ObjectMeta{
		Name:              object.GetName(),
		Namespace:         object.GetNamespace(),
		UID:               object.GetUID(),
		ResourceVersion:   object.GetResourceVersion(),
		Generation:        object.GetGeneration(),
		CreationTimestamp: object.GetCreationTimestamp(),
		DeletionTimestamp: object.GetDeletionTimestamp(),
		Labels:            object.GetLabels(),
		Annotations:       object.GetAnnotations(),
		OwnerReferences:   object.GetOwnerReferences(),
		Finalizers:        object.GetFinalizers(),
		ManagedFields:     object.GetManagedFields(),
	}
}

// NamespaceLabels returns the labels of the Namespaces that are not being deleted, by their names.
func (c *Client) NamespaceLabels(ctx context.Context) (map[string]map[string]string, error) {
	live, err := c.ListMeta(ctx, Namespaces, "", "")
	if err != nil {
		return nil, err
	}
	labels := map[string]map[string]string{}
	for _, namespace := range live {
		if namespace.DeletionTimestamp == nil {
			labels[namespace.Name] = namespace.Labels
		}
	}
	return labels, nil
}
