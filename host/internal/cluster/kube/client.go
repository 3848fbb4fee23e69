// Package kube is the part of the Kubernetes API that an apply needs, over
// client-go's authenticated transport.
//
// It sends its own requests because every attempt at a write has to pass a
// gate, retries included, and because most answers are wanted as metadata only.
// Errors from the server are *errors.StatusError of k8s.io/apimachinery.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/version"
)

// FieldManager is the name under which the server records our fields.
const FieldManager = "bulkhead"

const (
	maxAttempts   = 8 // about 6 s of backoff in all
	firstBackoff  = 50 * time.Millisecond
	maxRetryAfter = time.Minute // the server's own flow control asks for up to 32 s
	// requestTimeout is a little over the server's own limit of one minute.
	requestTimeout = 70 * time.Second
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	*connection
	warn func(message string)
	gate func(context.Context) error

	retryFor time.Duration
	retrying func(error)
	tenant   bool
}

// connection is what the copies of a Client share.
type connection struct {
	http    *http.Client
	base    string
	server  string       // as the config names it
	actsAs  string       // the user that is impersonated, if any
	reached atomic.Bool  // the server has answered at least once
	skew    atomic.Int64 // its clock less ours, in nanoseconds
}

// New returns a client. It sends nothing yet, and applies no rate limit: the
// server's own flow control answers 429, which is retried.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.UserAgent = cmp.Or(config.Timeout, requestTimeout), cmp.Or(config.UserAgent, "bulkhead/"+version.String())
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{connection: &connection{http: httpClient, base: strings.TrimSuffix(base.String(), "/"), server: config.Host, actsAs: config.Impersonate.UserName}}, nil
}

// Server returns the API server's URL.
func (c *Client) Server() string { return c.server }

// AsTenant returns a client whose errors are [problem.LockedOut] if the server refuses its own user.
func (c Client) AsTenant() *Client {
	c.tenant = true
	return &c
}

// WithWarnings returns a client that passes the server's warnings to warn.
func (c Client) WithWarnings(warn func(message string)) *Client {
	c.warn = warn
	return &c
}

// WithGate returns a client that asks gate just before each attempt at a
// write, and returns the gate's error instead of sending it.
func (c Client) WithGate(gate func(context.Context) error) *Client {
	c.gate = gate
	return &c
}

// WithRetryFor returns a client that goes on trying for a time if a server that has answered
// before no longer does, as during a restart. It then calls retrying.
func (c Client) WithRetryFor(retryFor time.Duration, retrying func(error)) *Client {
	c.retryFor, c.retrying = retryFor, retrying
	return &c
}

// ServerTime estimates the server's clock from its latest answer, to within a
// second, so that machines whose clocks differ can compare times.
func (c *Client) ServerTime() time.Time {
	return time.Now().Add(time.Duration(c.skew.Load()))
}

type request struct {
	method, path        string
	query               url.Values
	accept, contentType string
	body                []byte
}

// do sends a request, again with backoff while the failure is transient. Every
// write in this package is idempotent or has a precondition, so a repeat after
// a lost answer is safe.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	write := r.method != http.MethodGet && !r.query.Has("dryRun")
	backoff := wait.Backoff{Duration: firstBackoff, Factor: 2, Jitter: 0.25, Steps: maxAttempts - 1}
	for start := time.Now(); ; {
		if write && c.gate != nil {
			if err := c.gate(ctx); err != nil {
				return nil, err
			}
		}
		body, retryAfter, err := c.send(ctx, r)
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// A server that never took a connection is most likely the wrong one. A
		// webhook takes longer to start than this loop waits.
		hopeless := !c.reached.Load() && !utilnet.IsProbableEOF(errors.Unwrap(err))
		if err == nil || !IsTransient(err) || IsWebhookDown(err) || hopeless {
			return body, err
		}
		if backoff.Steps == 0 {
			if time.Since(start) >= c.retryFor || !isDown(err) {
				return body, err
			}
			c.retrying(err)
			backoff.Duration = time.Second
		}
		if err := Sleep(ctx, max(retryAfter, backoff.Step())); err != nil {
			return nil, err
		}
	}
}

func (c *Client) send(ctx context.Context, r request) (body []byte, retryAfter time.Duration, err error) {
	address := c.base + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, 0, err
	}
	req.Header.Set("Accept", r.accept)
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	response, err := c.http.Do(req)
	if err != nil {
		return nil, 0, &UnreachableError{Server: c.base, Err: err}
	}
	defer func() { _ = response.Body.Close() }()
	c.reached.Store(true)
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.skew.Store(int64(time.Until(date.Add(time.Second / 2)))) // the header is rounded down
	}
	if c.warn != nil {
		warnings, _ := utilnet.ParseWarningHeaders(response.Header["Warning"]) // malformed ones are skipped
		for _, warning := range warnings {
			c.warn(warning.Text)
		}
	}
	if body, err = io.ReadAll(response.Body); err != nil {
		return nil, 0, &UnreachableError{Server: c.base, Err: err}
	}
	if response.StatusCode/100 == 2 {
		return body, 0, nil
	}
	if err = statusError(response.StatusCode, body); c.tenant && refusesUser(err, c.actsAs) {
		err = problem.LockedOut.Wrap(err)
	}
	return nil, c.retryAfter(response.Header), err
}

// retryAfter reads the Retry-After header: seconds, as the server sends it, or a date, as a proxy may.
func (c *Client) retryAfter(header http.Header) time.Duration {
	asked := header.Get("Retry-After")
	if date, err := http.ParseTime(asked); err == nil {
		return min(date.Sub(c.ServerTime()), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(asked, 10, 32) // without the header, only the backoff applies
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

// statusError reads the server's Status, or makes one for a proxy's answer.
func statusError(code int, body []byte) error {
	var status metav1.Status
	if err := decode(body, &status); err != nil || status.Status != metav1.StatusFailure {
		status = metav1.Status{
			Status:  metav1.StatusFailure,
			Message: fmt.Sprintf("the server answered %d %s", code, http.StatusText(code)),
		}
	}
	status.Code = int32(code)
	return &apierrors.StatusError{ErrStatus: status}
}

// message is an API type that can be read from JSON or protobuf.
type message interface{ Unmarshal([]byte) error }

func decode(body []byte, into message) error {
	payload, isProtobuf := bytes.CutPrefix(body, []byte("k8s\x00"))
	if !isProtobuf {
		return json.Unmarshal(body, into)
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(payload); err != nil {
		return err
	}
	return into.Unmarshal(envelope.Raw)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
