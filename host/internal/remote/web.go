package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/version"
)

// web is a module at a URL. Its signature is at the same URL with .sig added.
type web struct{ address *url.URL }

func isLocal(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func checkSecure(address *url.URL) error {
	if address.Scheme == "https" || address.Scheme == "http" && isLocal(address.Hostname()) {
		return nil
	}
	return fmt.Errorf("%s://%s is not a secure source\nhint: use https:// or oci://", address.Scheme, address.Host)
}

// secureTransport holds every request to checkSecure, also after a redirect.
type secureTransport struct{}

func (secureTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkSecure(request.URL); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(request)
}

const maxDownloadTime = 15 * time.Minute

func userAgent() string { return "bulkhead/" + version.String() }

// statusError is an answer other than 200.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s\nhint: check the address, and that it is public", int(s), http.StatusText(int(s)))
}

func get(ctx context.Context, address *url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent())
	response, err := (&http.Client{Transport: secureTransport{}, Timeout: maxDownloadTime}).Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the URL may be a redirect's, with a token in it
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response, nil
}

func (w web) Current(ctx context.Context) ([]byte, error) {
	response, err := get(ctx, w.address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readModule(response.Body, response.ContentLength)
}

func (w web) Pinned(ctx context.Context, digest store.Digest) ([]byte, error) {
	module, err := w.Current(ctx)
	if now := store.DigestOf(module); err == nil && now != digest {
		return nil, w.Changed(digest, now)
	}
	return module, err
}

func (w web) Signature(ctx context.Context, _ store.Digest) ([]byte, error) {
	address := *w.address
	address.Path += ".sig"
	response, err := get(ctx, &address)
	if errors.Is(err, statusError(http.StatusNotFound)) {
		return nil, fmt.Errorf("%w at %s", ErrUnsigned, &address)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", &address, err)
	}
	defer response.Body.Close()
	return size.ReadAll(response.Body, 0, signature.MaxKey)
}

func (web) Changed(pinned, now store.Digest) error {
	return changed("the file has another digest", pinned, now)
}
