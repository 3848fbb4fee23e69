package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/lockfile"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// ErrNotFound means that a server has no such file.
var ErrNotFound = errors.New("the server answered 404 Not Found")

// Permit decides whether a download may go to a place.
type Permit func(address.Address) error

// Bounds limit a download.
type Bounds struct {
	Permit Permit
	Size   size.Bytes // packed and unpacked; zero for the fixed limits
}

// trip is the download of one input.
type trip struct {
	Bounds
	pin  lockfile.Input
	home address.Address
}

// visit must be called before any URL is asked for: also a redirect's, a
// submodule's, and that of an archive which an index names.
func (t *trip) visit(raw string) error {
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

// Resolve downloads what a key names now, and returns it with its pin.
func Resolve(ctx context.Context, key lockfile.Key, bounds Bounds) (lockfile.Input, []byte, error) {
	return download(ctx, lockfile.Input{Key: key}, bounds)
}

// Restore downloads what a pin names, or says how the source has changed. It
// goes only to secure places, and to the hosts that the pin names, unless the bounds
// have a Permit.
func Restore(ctx context.Context, pin lockfile.Input, bounds Bounds) ([]byte, error) {
	known := append([]string{address.Show(pin.URL)}, pin.Via...)
	asPinned := func(place address.Address) error {
		if place.IsSecure() || slices.ContainsFunc(known, func(raw string) bool {
			prefix, err := address.Parse(raw)
			return err == nil && prefix.Covers(place)
		}) {
			return nil
		}
		return fmt.Errorf("it leads to %s, which is not secure", place)
	}
	if bounds.Permit == nil {
		bounds.Permit = asPinned
	}
	now, data, err := download(ctx, pin, bounds)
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

// download takes what the pin already fixes as given, and fills in the rest.
func download(ctx context.Context, pin lockfile.Input, bounds Bounds) (_ lockfile.Input, data []byte, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxDownloadTime, fmt.Errorf("it took longer than the limit of %s", maxDownloadTime))
	defer cancel()
	t := &trip{pin: pin, Bounds: bounds}
	if t.home, err = address.Parse(pin.URL); err != nil {
		return pin, nil, err
	}
	t.pin.Via = nil
	switch {
	case pin.Kind == abi.RemoteGit:
		data, err = t.git(ctx)
	case pin.Kind == abi.RemoteChart && strings.HasPrefix(pin.URL, "oci://"):
		data, err = t.registryChart(ctx)
	case pin.Kind == abi.RemoteChart:
		data, err = t.repositoryChart(ctx)
	default:
		data, err = t.get(ctx, pin.URL)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	t.pin.Digest = store.DigestOf(data)
	return t.pin, data, err
}
