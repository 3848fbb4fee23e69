// Package remote moves plugins and inputs to and from HTTPS servers, OCI
// registries and git repositories.
// Only the commands that are meant to use the network call it.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/signature"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Source is a place from which a module can be downloaded.
type Source interface {
	// Current returns the module that the source names now.
	Current(ctx context.Context) ([]byte, error)

	// Pinned returns the module with a digest, or says why the source no longer has it.
	Pinned(ctx context.Context, digest store.Digest) ([]byte, error)

	// Changed returns the ErrChanged for this kind of source.
	Changed(pinned, now store.Digest) error

	// Signature returns the .sig file that was published with a module.
	Signature(ctx context.Context, module store.Digest) ([]byte, error)
}

// ErrChanged means that a source names something else than what is pinned.
var ErrChanged = errors.New("the source has changed")

// ErrUnsigned means that no signature was published.
var ErrUnsigned = errors.New("it has no signature")

// Parse reads an oci:// reference or an https:// URL. Plain http:// is for this
// machine only.
func Parse(source string) (Source, error) {
	if reference, ok := strings.CutPrefix(source, "oci://"); ok {
		return parseOCI(reference)
	}
	address, err := url.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("the source is not a URL: %w", errors.Unwrap(err))
	}
	return web{address}, download.RequireSecure(&http.Request{URL: address})
}

// readModule reads a download, and explains the usual things that come in place
// of a module.
func readModule(body io.Reader, length int64) ([]byte, error) {
	data, err := size.ReadAll(body, max(length, 0), files.MaxModule)
	if err == nil && isHTML(data) {
		return nil, errHTML
	}
	return data, err
}

func isHTML(data []byte) bool { return strings.HasPrefix(http.DetectContentType(data), "text/html") }

var errHTML = problem.New("the server sent an HTML page, not a module").Hint("check the address; a login page or a proxy may be in the way")

func changed(what string, pinned, now store.Digest) error {
	return fmt.Errorf("%w: %s\n  pinned  %s\n  now     %s", ErrChanged, what, pinned, now)
}

// web is a module at a URL. Its signature is at the same URL with .sig added.
type web struct{ address *url.URL }

func (w web) Current(ctx context.Context) ([]byte, error) {
	response, err := download.Client{}.Get(ctx, w.address.String())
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
	response, err := download.Client{}.Get(ctx, address.String())
	if bundle := *w.address; errors.Is(err, problem.NotFound) {
		bundle.Path += signature.BundleSuffix
		response, err = download.Client{}.Get(ctx, bundle.String())
	}
	if errors.Is(err, problem.NotFound) {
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
