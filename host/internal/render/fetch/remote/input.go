package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Permit decides whether a download may go to a place.
type Permit func(address.Address) error

// Bounds limit a download.
type Bounds struct {
	Permit Permit
	Size   size.Bytes // packed and unpacked; zero for the fixed limits
	// Strict holds a chart's archive to Permit, even if its index gives a digest.
	Strict bool
	Memo   *Memo // may be nil
}

// transfer is the download of one input.
type transfer struct {
	Bounds
	pin  lockfile.Input
	home address.Address
	// manifest is the digest of a chart's OCI manifest. An index may list it instead of the archive's digest.
	manifest store.Digest
}

// visit must be called before any URL is requested, including redirects, submodules, and archives that an index names.
func (t *transfer) visit(raw string) error {
	place, err := address.Parse(raw)
	if err != nil {
		return fmt.Errorf("it leads to %s: %w", address.Show(raw), err)
	}
	if err := t.Permit(place); err != nil {
		return err
	}
	if !t.home.Covers(place) && !slices.Contains(t.pin.Via, place.String()) {
		t.pin.Via = append(t.pin.Via, place.String())
	}
	return nil
}

func (t *transfer) visitAll(places []string) error {
	for _, place := range places {
		if err := t.visit(place); err != nil {
			return err
		}
	}
	return nil
}

type resolved struct {
	pin  lockfile.Input
	data []byte
}

// Resolve downloads what a key names now, and returns it with its pin.
func Resolve(ctx context.Context, key lockfile.Key, bounds Bounds) (lockfile.Input, []byte, error) {
	got, err := remember(bounds.Memo, key, func() (got resolved, err error) {
		got.pin, got.data, err = fetch(ctx, lockfile.Input{Key: key}, bounds)
		return got, err
	})
	if err == nil { // it may have been downloaded under another grant
		err = (&transfer{Bounds: bounds}).visitAll(append([]string{key.URL}, got.pin.Via...))
	}
	return got.pin, got.data, err
}

// Restore downloads what a pin names, or says how the source has changed. It
// goes only to secure places, and to the hosts that the pin names, unless the bounds
// have a Permit.
func Restore(ctx context.Context, pin lockfile.Input, bounds Bounds) ([]byte, error) {
	known := append([]string{address.Show(pin.URL)}, pin.Via...)
	asPinned := func(place address.Address) error {
		if place.IsSecure() && pin.Archive == "" || slices.ContainsFunc(known, func(raw string) bool {
			prefix, err := address.Parse(raw)
			return err == nil && prefix.Covers(place)
		}) {
			return nil
		}
		return problem.Denied.New("it leads to %s, which is not secure", place)
	}
	if bounds.Strict = bounds.Permit != nil; bounds.Permit == nil {
		bounds.Permit = asPinned
	}
	now, data, err := fetch(ctx, pin, bounds)
	if err == nil && now.Digest != pin.Digest {
		return nil, Changed(pin, now)
	}
	return data, err
}

// Changed returns the ErrChanged for an input.
func Changed(pinned, now lockfile.Input) error {
	state := func(pin lockfile.Input) store.Digest {
		if pin.Missing {
			return "no such file"
		}
		return store.Digest(strings.TrimSpace(pin.Commit + pin.Version + " " + string(pin.Digest)))
	}
	return changed("it has other contents", state(pinned), state(now))
}

// fetch takes what the pin already fixes as given, and fills in the rest.
func fetch(ctx context.Context, pin lockfile.Input, bounds Bounds) (_ lockfile.Input, data []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, download.MaxTime, problem.Limit.New("it took longer than the limit of %s", download.MaxTime))
	defer cancel()
	t := &transfer{pin: pin, Bounds: bounds}
	if t.home, err = address.Parse(pin.URL); err != nil {
		return pin, nil, err
	}
	t.pin.Via = nil
	switch {
	case pin.Kind == abi.RemoteGit:
		data, err = t.git(ctx)
	case pin.Kind == abi.RemoteChart && strings.HasPrefix(pin.URL, "oci://"):
		data, err = t.registryChart(ctx, pin.URL, pin.Ref, download.Nowhere)
	case pin.Kind == abi.RemoteChart:
		data, err = t.repositoryChart(ctx)
	case strings.HasPrefix(pin.URL, "oci://"):
		data, err = t.artifact(ctx)
	default:
		client := t.client()
		client.AsStored = strings.HasSuffix(address.Show(pin.URL), ".tgz")
		data, err = t.get(ctx, client, pin.URL)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	t.pin.Digest = store.DigestOf(data)
	return t.pin, data, err
}

const maxDownload = 256 * size.MiB

// client holds every request to the transfer's bounds.
func (t *transfer) client() download.Client {
	return download.Client{Netrc: true, Permit: func(request *http.Request) error { return t.visit(request.URL.String()) }}
}

func (t *transfer) get(ctx context.Context, client download.Client, raw string) ([]byte, error) {
	response, err := client.Get(ctx, raw)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return t.readInput(response.Body, response.ContentLength)
}

func (t *transfer) readInput(body io.Reader, length int64) ([]byte, error) {
	data, err := size.ReadAll(body, max(length, 0), cmp.Or(t.Size, maxDownload))
	if err == nil && isHTML(data) && strings.Contains(strings.ToLower(string(data[:min(len(data), 512)])), "html") {
		return nil, problem.New("the server sent an HTML page").Hint("check that the address is that of the raw file; a login page or a proxy may be in the way")
	}
	return data, err
}
