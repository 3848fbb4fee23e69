package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UnreachableError means that a request got no answer. The server may have
// carried it out all the same.
type UnreachableError struct {
	Server string
	Err    error
}

func (e *UnreachableError) Error() string {
	cause := e.Err
	if urlErr, ok := errors.AsType[*url.Error](cause); ok {
		cause = urlErr.Err
	}
	return fmt.Sprintf("cannot reach the cluster at %s: %v", e.Server, cause)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// IsUnreachable reports whether err is an UnreachableError.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[*UnreachableError](err)
	return ok
}

// IsTransient reports whether the same request may well succeed later.
func IsTransient(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return IsUnreachable(err)
	}
	code := status.ErrStatus.Code
	if IsSchemaError(err) || strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "request is too large") {
		return false
	}
	return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError && code != http.StatusNotImplemented
}

// IsSchemaError reports whether an object has an unknown field, or one of the
// wrong type. Server-side apply answers most of these with a 500.
func IsSchemaError(err error) bool {
	return mentions(err, "failed to create typed patch object", "strict decoding error", "failed to convert new object", "error decoding patch")
}

// IsWebhookDown reports whether the server could not reach a webhook.
func IsWebhookDown(err error) bool {
	return mentions(err, "failed calling webhook") || mentions(err, "conversion webhook for")
}

func mentions(err error, phrases ...string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	for _, phrase := range phrases {
		if strings.Contains(status.ErrStatus.Message, phrase) {
			return true
		}
	}
	return false
}

// IsAbsent reports whether the API server has said that an object does not exist. A proxy's 404 says
// nothing of the object, and nor does the server's own for a version that it has stopped serving.
func IsAbsent(err error) bool {
	return apierrors.ReasonForError(err) == metav1.StatusReasonNotFound && !mentions(err, "the server could not find the requested resource", "denied the request")
}

// IsDenied reports whether the user lacks a right, as against being refused by admission.
func IsDenied(err error) bool {
	return apierrors.IsForbidden(err) && mentions(err, " cannot ") && !mentions(err, "admission webhook", "ValidatingAdmissionPolicy")
}

// authorizerRefusal is how the server's authorizer starts a refusal, which has no cause in its status. A
// webhook or an admission policy cannot imitate it, since the server puts its own words before theirs.
var authorizerRefusal = regexp.MustCompile(`^\S+ (?:"(?:[^"\\]|\\.)*" )?is forbidden: User ("(?:[^"\\]|\\.)*") cannot `)

// refusesUser reports whether the server has refused a client's user. If the client impersonates
// someone, only a refusal of that user counts.
func refusesUser(err error, actsAs string) bool {
	refusal := authorizerRefusal.FindStringSubmatch(err.Error())
	if apierrors.IsForbidden(err) && refusal != nil {
		return actsAs == "" || refusal[1] == strconv.Quote(actsAs)
	}
	return actsAs == "" && apierrors.IsUnauthorized(err) && !mentions(err, "admission webhook", "ValidatingAdmissionPolicy")
}

// isDown reports whether the API server itself is away: it does not answer, or a proxy says so.
func isDown(err error) bool {
	return IsUnreachable(err) || IsTransient(err) && apierrors.ReasonForError(err) == metav1.StatusReasonUnknown || mentions(err, "apiserver is shutting down")
}
