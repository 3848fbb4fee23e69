package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// LastState returns an object as it was when it was deleted, after a resourceVersion. The server remembers
// that for some minutes; after that, the result is nil. The call takes a second.
func (c *Client) LastState(ctx context.Context, ref Ref, resourceVersion string) (*unstructured.Unstructured, error) {
	query := url.Values{"watch": {"true"}, "timeoutSeconds": {"1"}, "resourceVersion": {resourceVersion}, "fieldSelector": {"metadata.name=" + ref.Name}}
	body, err := c.do(ctx, request{method: http.MethodGet, path: ref.collectionPath(ref.Namespace), query: query, accept: acceptJSON})
	for events := json.NewDecoder(bytes.NewReader(body)); err == nil && events.More(); {
		var event metav1.WatchEvent
		if err = events.Decode(&event); err == nil && event.Type == string(watch.Deleted) {
			var object unstructured.Unstructured
			return &object, kjson.Unmarshal(event.Object.Raw, &object.Object)
		}
	}
	return nil, err
}

// Events returns the Events about an object. The server keeps them for about an hour.
func (c *Client) Events(ctx context.Context, namespace string, uid types.UID) ([]corev1.Event, error) {
	return c.events(ctx, namespace, "involvedObject.uid="+string(uid))
}

// Warnings returns the Warning Events in a namespace.
func (c *Client) Warnings(ctx context.Context, namespace string) ([]corev1.Event, error) {
	return c.events(ctx, namespace, "type="+corev1.EventTypeWarning)
}

func (c *Client) events(ctx context.Context, namespace, selector string) ([]corev1.Event, error) {
	events := Resource{Version: "v1", Plural: "events"}
	body, err := c.do(ctx, request{method: http.MethodGet, path: events.collectionPath(namespace), query: url.Values{"fieldSelector": {selector}}, accept: acceptJSON})
	if err != nil {
		return nil, err
	}
	var list corev1.EventList
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

// Log returns the last lines that a container has logged.
func (c *Client) Log(ctx context.Context, pod Ref, container string, lines int) (string, error) {
	path, err := pod.path()
	if err != nil {
		return "", err
	}
	query := url.Values{"container": {container}, "tailLines": {strconv.Itoa(lines)}, "limitBytes": {"16384"}}
	body, _, err := c.send(ctx, request{method: http.MethodGet, path: path + "/log", query: query, accept: "*/*"}) // a node that is down is not worth waiting for
	return string(body), err
}
