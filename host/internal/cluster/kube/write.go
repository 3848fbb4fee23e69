package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// WriteOptions adjusts a write.
type WriteOptions struct {
	DryRun bool // the server checks the request and stores nothing
	Strict bool // an unknown or repeated field is an error
}

func (o WriteOptions) query() url.Values {
	query := url.Values{"fieldManager": {FieldManager}, "fieldValidation": {metav1.FieldValidationIgnore}}
	if o.Strict {
		query.Set("fieldValidation", metav1.FieldValidationStrict)
	}
	if o.DryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	return query
}

// Apply applies an object server-side, forcing conflicts. A resourceVersion in
// the object is a precondition only if the object exists.
func (c *Client) Apply(ctx context.Context, ref Ref, object map[string]any, opts WriteOptions) (*metav1.ObjectMeta, error) {
	return asMeta(c.apply(ctx, ref, object, opts, acceptMeta))
}

// ApplyWhole is like Apply, and returns the whole result.
func (c *Client) ApplyWhole(ctx context.Context, ref Ref, object map[string]any, opts WriteOptions) (*unstructured.Unstructured, error) {
	return asObject(c.apply(ctx, ref, object, opts, acceptJSON))
}

func (c *Client) apply(ctx context.Context, ref Ref, object map[string]any, opts WriteOptions, accept string) ([]byte, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	query := opts.query()
	query.Set("force", "true")
	return c.call(ctx, ref, request{
		method: http.MethodPatch, query: query, accept: accept,
		contentType: string(types.ApplyYAMLPatchType), body: escapeForYAML(body),
	})
}

// escapeForYAML escapes the characters that JSON may hold raw but that the
// server, which reads an applied object as YAML, would refuse or fold.
func escapeForYAML(body []byte) []byte {
	if !slices.ContainsFunc(body, func(b byte) bool { return b >= 0x7f }) {
		return body
	}
	escaped := make([]byte, 0, len(body))
	for _, r := range string(body) {
		if r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// Create creates an object, and fails if it exists.
func (c *Client) Create(ctx context.Context, ref Ref, object any, opts WriteOptions) (*metav1.ObjectMeta, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return asMeta(c.do(ctx, request{
		method: http.MethodPost, path: ref.collectionPath(ref.Namespace), query: opts.query(),
		accept: acceptMeta, contentType: acceptJSON, body: body,
	}))
}

// Update replaces an object, if its resourceVersion is still the live one.
func (c *Client) Update(ctx context.Context, ref Ref, object any) (*metav1.ObjectMeta, error) {
	return asMeta(c.update(ctx, ref, object, WriteOptions{}, acceptMeta))
}

// Default returns an object as the server would store it, and stores nothing.
func (c *Client) Default(ctx context.Context, ref Ref, object map[string]any) (*unstructured.Unstructured, error) {
	return asObject(c.update(ctx, ref, object, WriteOptions{DryRun: true}, acceptJSON))
}

func (c *Client) update(ctx context.Context, ref Ref, object any, opts WriteOptions, accept string) ([]byte, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return c.call(ctx, ref, request{method: http.MethodPut, query: opts.query(), accept: accept, contentType: acceptJSON, body: body})
}

// MetaPatch changes metadata alone. A nil label or annotation is removed.
type MetaPatch struct {
	ResourceVersion string                      `json:"resourceVersion,omitempty"` // a precondition
	Labels          map[string]*string          `json:"labels,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

// PatchMeta applies a MetaPatch.
func (c *Client) PatchMeta(ctx context.Context, ref Ref, patch MetaPatch, opts WriteOptions) (*metav1.ObjectMeta, error) {
	body, err := json.Marshal(map[string]MetaPatch{"metadata": patch})
	if err != nil {
		return nil, err
	}
	return asMeta(c.call(ctx, ref, request{
		method: http.MethodPatch, query: opts.query(), accept: acceptMeta,
		contentType: string(types.MergePatchType), body: body,
	}))
}

// Patch sends a JSON merge patch, and returns the whole result.
func (c *Client) Patch(ctx context.Context, ref Ref, patch []byte, opts WriteOptions) (*unstructured.Unstructured, error) {
	return asObject(c.call(ctx, ref, request{method: http.MethodPatch, query: opts.query(), accept: acceptJSON, contentType: string(types.MergePatchType), body: patch}))
}

// Delete deletes an object in the background, on condition that it is still
// exactly the one seen; if not, the error is a conflict. It reports whether the
// object is gone, as against held by a finalizer or a grace period.
func (c *Client) Delete(ctx context.Context, ref Ref, seen *metav1.ObjectMeta) (gone bool, err error) {
	if seen.UID == "" || seen.ResourceVersion == "" {
		return false, errors.New("the server reports no UID or no resourceVersion, so a delete could hit another object")
	}
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     &metav1.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion},
	})
	if err != nil {
		return false, err
	}
	// The answer is a Status or else the object, marked if it lingers.
	answer, err := asMeta(c.call(ctx, ref, request{method: http.MethodDelete, accept: acceptJSON, contentType: acceptJSON, body: body}))
	if IsAbsent(err) {
		return true, nil
	}
	return err == nil && answer.DeletionTimestamp == nil, err
}
