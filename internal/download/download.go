// Package download is the one HTTP client for plugins, inputs, images and a node's programs. So all
// of them have the same time limits, and the same rules for redirects and logins.
package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/jdx/go-netrc"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
	"github.com/bulkhead/bulkhead/internal/version"
)

const (
	// MaxTime bounds one download.
	MaxTime = time.Hour
	// MaxSilence is how long a server may send and accept nothing.
	MaxSilence   = time.Minute
	maxRedirects = 10
)

// Client downloads. The zero value goes only to secure addresses, and sends no login.
type Client struct {
	// Permit, if set, is asked in place of [RequireSecure] before each request, also a redirect's.
	Permit func(*http.Request) error
	// Netrc sends each secure host its own login from the user's .netrc.
	Netrc bool
	// Beyond says where a request may still go that Permit has denied. It then has no login. That is
	// for contents which are checked against a digest.
	Beyond Reach
	// AsStored takes the bytes as they are. Some servers send a .tgz with Content-Encoding: gzip.
	AsStored bool

	trusting *http.Transport
}

// Trusting returns the client with more CAs than the system's, if there are any in the PEM.
func (c Client) Trusting(pem []byte) (Client, error) {
	if pem == nil {
		return c, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil || !roots.AppendCertsFromPEM(pem) {
		return c, cmp.Or(err, errors.New("the CA's file holds no certificate in PEM"))
	}
	c.trusting = newTransport(MaxSilence)
	c.trusting.TLSClientConfig = &tls.Config{RootCAs: roots}
	return c, nil
}

// RequireSecure refuses plain HTTP, except to this machine.
func RequireSecure(request *http.Request) error {
	if u := request.URL; u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u.Hostname())) {
		return problem.Denied.New("%s://%s is not a secure source", u.Scheme, u.Host).Hint("use https://")
	}
	return nil
}

// PermitAll is the Permit for contents that are checked against a digest.
func PermitAll(*http.Request) error { return nil }

// IsLoopback reports whether a host is this machine.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Get returns an answer of 200, whose body the caller must close. A 404 is [problem.NotFound].
// No error holds the address, since it may be a redirect's, with a token in it.
func (c Client) Get(ctx context.Context, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, problem.Invalid.New("it is not a URL")
	}
	response, err := (&http.Client{Transport: c, CheckRedirect: func(*http.Request, []*http.Request) error { return nil }}).Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	} else if response.StatusCode == http.StatusOK {
		return response, nil
	}
	response.Body.Close()
	failure := problem.New("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if code := response.StatusCode; code == http.StatusNotFound {
		failure.Kind = problem.NotFound
	} else if c.Netrc && (code == http.StatusUnauthorized || code == http.StatusForbidden) {
		return nil, failure.Hint("add a login for %s to ~/.netrc", response.Request.URL.Hostname())
	}
	return nil, failure.Hint("check the address, and that it is public")
}

// Registry returns the options with which go-containerregistry uses the client, and Docker's logins.
func (c Client) Registry(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithTransport(c)}
}

// First returns the request that a chain of redirects started from, and their number.
func First(request *http.Request) (first *http.Request, redirects int) {
	for first = request; first.Response != nil; redirects++ {
		first = first.Response.Request
	}
	return first, redirects
}

// RoundTrip sends one request, be it the first or a redirect's.
func (c Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, redirects := First(request); redirects > maxRedirects {
		return nil, problem.Limit.New("it redirects more than %d times", maxRedirects)
	}
	if c.Permit == nil {
		c.Permit = RequireSecure
	}
	through := cmp.Or(c.trusting, transport())
	if err := c.Permit(request); err != nil && (c.Beyond == Nowhere || !errors.Is(err, problem.Denied)) {
		return nil, err
	} else if err != nil {
		if through, err = c.Beyond.transport(request); err != nil {
			return nil, err
		}
		c.Netrc = false
	}
	ctx, cancel := context.WithTimeoutCause(request.Context(), MaxTime, problem.Limit.New("it took longer than the limit of %s", MaxTime))
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "bulkhead/"+version.String())
	request.Header.Del("Referer") // which would hold a query
	if c.AsStored {
		request.Header.Set("Accept-Encoding", "identity")
	}
	var response *http.Response
	err := c.logIn(request)
	if err == nil {
		response, err = through.RoundTrip(request)
	}
	if err != nil {
		cancel()
		return nil, explain(err)
	}
	response.Body = body{response.Body, cancel}
	return response, nil
}

// logIn uses the user's .netrc, but never its default entry, which would go to any host.
func (c Client) logIn(request *http.Request) error {
	home, _ := os.UserHomeDir() // with no home, there is no file
	name := cmp.Or(os.Getenv("NETRC"), filepath.Join(cmp.Or(home, os.DevNull), ".netrc"))
	if !c.Netrc || RequireSecure(request) != nil {
		return nil
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return problem.Wrap(err).Hint("mend that file, or name another in NETRC")
	}
	data, _ = text.Decode(data) // what does not decode has no logins
	// The library returns no error, and panics if the last entry is cut off.
	logins, _ := netrc.ParseString(string(data) + "\ndefault")
	for _, machine := range logins.Machines() {
		if !machine.IsDefault && strings.EqualFold(machine.Name, request.URL.Hostname()) {
			request.SetBasicAuth(machine.Get("login"), machine.Get("password"))
			break
		}
	}
	return nil
}
