package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/jdx/go-netrc"

	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

const maxDownload = 256 * size.MiB

// RoundTrip sends one request, be it the first or a redirect's, if it is
// permitted, and with the credentials of its own host alone.
func (t *trip) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.visit(request.URL.String()); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header = http.Header{"User-Agent": {userAgent()}} // no Referer, which would hold a query
	if checkSecure(request.URL) == nil {
		if err := authorize(request); err != nil {
			return nil, err
		}
	}
	return http.DefaultTransport.RoundTrip(request)
}

// authorize uses the user's .netrc, but never its default entry, which would go to any host.
func authorize(request *http.Request) error {
	home, _ := os.UserHomeDir() // with no home, there is no file
	name := cmp.Or(os.Getenv("NETRC"), filepath.Join(home, ".netrc"))
	if home == "" && os.Getenv("NETRC") == "" {
		return nil
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w\nhint: mend that file, or name another in NETRC", err)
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

func (t *trip) open(ctx context.Context, raw string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, raw, nil)
	if err != nil {
		return nil, errors.New("it is not a URL")
	}
	response, err := (&http.Client{Transport: t}).Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the URL may be a redirect's, with a token in it
	}
	return response, nil
}

func (t *trip) get(ctx context.Context, raw string) ([]byte, error) {
	response, err := t.open(ctx, raw)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusOK:
	case http.StatusNotFound:
		return nil, ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("the server answered %d %s\nhint: add a login for %s to ~/.netrc", code, http.StatusText(code), response.Request.URL.Hostname())
	default:
		return nil, statusError(code)
	}
	return t.readInput(response.Body, response.ContentLength)
}

func (t *trip) readInput(body io.Reader, length int64) ([]byte, error) {
	data, err := size.ReadAll(body, max(length, 0), cmp.Or(t.Size, maxDownload))
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errCutOff
	case err == nil && isHTML(data) && strings.Contains(strings.ToLower(string(data[:min(len(data), 512)])), "html"):
		return nil, errors.New("the server sent an HTML page\nhint: check that the address is that of the raw file; a login page or a proxy may be in the way")
	}
	return data, err
}
