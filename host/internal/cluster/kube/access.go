package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// review asks the server a question about the client's own user. Nothing is stored.
func (c *Client) review(ctx context.Context, path string, question any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	body, err = c.do(ctx, request{method: http.MethodPost, path: path, query: url.Values{"dryRun": {metav1.DryRunAll}}, accept: acceptJSON, contentType: acceptJSON, body: body})
	if err != nil {
		return err
	}
	return json.Unmarshal(body, question)
}

// May reports whether the user may do something to an object.
func (c *Client) May(ctx context.Context, verb string, ref Ref) (bool, error) {
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Group: ref.Group, Resource: ref.Plural, Namespace: ref.Namespace, Name: ref.Name}
	err := c.review(ctx, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review)
	return review.Status.Allowed, err
}

// User returns the user's name, as the server knows it.
func (c *Client) User(ctx context.Context) (string, error) {
	var review authenticationv1.SelfSubjectReview
	err := c.review(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &review)
	return review.Status.UserInfo.Username, err
}
