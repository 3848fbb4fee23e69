// Package fetch gives plugins what they fetch: from the store, by the lock
// file's pins, and from the network only where the user asked for that.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"net/url"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/policy"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Resolver serves one run. It is safe for concurrent use.
type Resolver struct {
	Lock    func() (lockfile.Lock, error) // called once, on the first fetch
	Locking bool                          // all that is granted is downloaded, unless it is pinned and in the store
	Allowed []address.Address             // granted to every step, and downloaded
	Typed   []address.Address             // like Allowed, with no warning that they are not pinned
	Memo    *remote.Memo
	Command func(name string) string // returns the target's lock or pull command line, for hints
	Notify  func(string)

	// Confined makes Allowed the only grant, for a project whose owner is not the user.
	Confined bool
	Policy   *policy.Policy // limits a fetch further; it may be nil
	MaxSize  size.Bytes     // of one input; zero for the fixed limits

	mu     sync.Mutex
	pins   map[lockfile.Key]lockfile.Input
	used   map[lockfile.Key]*Fetched
	held   size.Bytes
	pulled atomic.Int64 // bytes of plugins
}

// ErrNotPinned means that an input would be fetched if the lock file had it.
const ErrNotPinned problem.Kind = "an input is not pinned"

// maxInputs is how many times MaxSize all inputs may take.
const maxInputs = 2

// Fetched is an input, ready to be shown to a plugin.
type Fetched struct {
	Pin   lockfile.Input
	Files tree.Tree
	Path  string // of the file or the folder, in Files
}

// ID names the contents.
func (f *Fetched) ID() string { return fmt.Sprintf("%s-%.32s", f.Pin.Kind, f.Pin.Digest.Hex()) }

// KeyOf returns what a request is pinned under.
func KeyOf(request abi.Remote) lockfile.Key {
	key := lockfile.Key{Kind: cmp.Or(request.As, abi.RemoteFile), URL: request.URL, Chart: request.Chart, Ref: request.Ref, Submodules: request.Submodules}
	if key.Kind == abi.RemoteChart {
		key.URL = strings.TrimSuffix(key.URL, "/")
	}
	if key.Chart != "" && strings.HasPrefix(key.URL, "oci://") {
		key.URL, key.Chart = key.URL+"/"+key.Chart, ""
	}
	return key
}

func check(key lockfile.Key) error {
	web, isRegistry := strings.HasPrefix(key.URL, "http"), strings.HasPrefix(key.URL, "oci://")
	if u, err := url.Parse(key.URL); err == nil && u.User != nil && key.Kind != abi.RemoteGit {
		return problem.Invalid.Wrap(address.ErrCredentials)
	}
	switch key.Kind {
	case abi.RemoteFile, abi.RemoteArchive:
		if web && key == (lockfile.Key{Kind: key.Kind, URL: key.URL}) || isRegistry && key == (lockfile.Key{Kind: abi.RemoteArchive, URL: key.URL, Ref: key.Ref}) {
			return nil
		}
	case abi.RemoteGit:
		if !isRegistry && key.Chart == "" {
			return nil
		}
	case abi.RemoteChart:
		if !key.Submodules && (isRegistry || web && key.Chart != "") {
			return nil
		}
	}
	return problem.Invalid.New("it cannot be fetched as %q", key.Kind)
}

// Get returns an input. With quiet, nothing is downloaded, even while locking.
func (r *Resolver) Get(ctx context.Context, request abi.Remote, g Grant, quiet bool) (*Fetched, error) {
	key := KeyOf(request)
	home, err := address.Parse(key.URL)
	if err != nil {
		return nil, problem.Invalid.Wrap(err)
	}
	if err := check(key); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.readPins(); err != nil {
		return nil, err
	}

	permit := func(pinned bool) remote.Permit {
		return func(place address.Address) error {
			prefix := place.Folder()
			if key.Kind == abi.RemoteGit || key.Kind == abi.RemoteChart && home.Covers(place) {
				prefix = strings.TrimSuffix(place.String(), "/info/refs")
			}
			return r.permit(g, place, prefix, pinned)
		}
	}
	// A tenant's inputs are seldom pinned, so without a download no result would be found in the cache.
	online := (!quiet || r.Confined) && (r.Locking || home.Under(r.Allowed)) || home.Under(r.Typed)
	pin, pinned := r.pins[key]
	if fetched := r.used[key]; fetched != nil {
		pin, pinned = fetched.Pin, true
	}
	switch {
	case pinned:
		return r.pinned(ctx, pin, permit(true), online)
	case online:
		return r.resolve(ctx, key, request.Optional, permit(false))
	}
	if err := permit(home.IsSecure())(home); err != nil {
		return nil, err
	}
	return nil, ErrNotPinned.New("it is not pinned").Hint("run `%s`, and commit the lock file", r.Command("lock"))
}

func (r *Resolver) readPins() error {
	if r.pins != nil {
		return nil
	}
	lock, err := r.Lock()
	if err != nil {
		return err
	}
	r.pins, r.used = map[lockfile.Key]lockfile.Input{}, map[lockfile.Key]*Fetched{}
	for _, pin := range lock.Inputs {
		r.pins[pin.Key] = pin
	}
	return nil
}

// isStrict reports whether a chart's archive needs a grant even if its index gives a digest.
func (r *Resolver) isStrict() bool { return r.Confined || r.Policy != nil }

func (r *Resolver) pinned(ctx context.Context, pin lockfile.Input, permit remote.Permit, online bool) (*Fetched, error) {
	places := append([]string{pin.URL}, pin.Via...)
	if r.isStrict() && pin.Archive != "" {
		places = append(places, pin.Archive)
	}
	for _, raw := range places {
		place, err := address.Parse(raw)
		if err == nil {
			err = permit(place)
		}
		if err != nil {
			return nil, err
		}
	}
	if fetched := r.used[pin.Key]; fetched != nil {
		return fetched, nil
	}
	if pin.Missing {
		return r.use(pin, nil)
	}
	downloads, err := store.Downloads()
	if err != nil {
		return nil, err
	}
	data, err := downloads.Get(pin.Digest)
	if errors.Is(err, store.ErrMissing) || errors.Is(err, store.ErrDamaged) {
		if !online {
			return nil, problem.Wrap(err).Hint("run `%s`", r.Command("pull"))
		}
		data, err = r.Restore(ctx, downloads, pin)
	}
	if err != nil {
		return nil, err
	}
	return r.use(pin, data)
}

// Restore downloads what a pin names into the store.
func (r *Resolver) Restore(ctx context.Context, downloads store.Store, pin lockfile.Input) ([]byte, error) {
	bounds := remote.Bounds{Size: r.MaxSize}
	if r.Confined {
		bounds.Permit = r.PermitAllowed
	}
	data, err := remote.Restore(ctx, pin, bounds)
	if err == nil {
		_, err = downloads.Put(data)
	}
	return data, r.Explain(pin.Key, err)
}

// Explain adds the way out to an error that says that a source has changed.
func (r *Resolver) Explain(key lockfile.Key, err error) error {
	if !errors.Is(err, remote.ErrChanged) {
		return err
	}
	return problem.Wrap(err).Hint("if you expect that, and trust the new contents, run `%s --update %s`", r.Command("lock"), problem.Quote(address.Show(key.URL)))
}

func (r *Resolver) resolve(ctx context.Context, key lockfile.Key, optional bool, permit remote.Permit) (*Fetched, error) {
	pin, data, err := remote.Resolve(ctx, key, remote.Bounds{Permit: permit, Size: r.MaxSize, Strict: r.isStrict(), Memo: r.Memo})
	if optional && key.Kind == abi.RemoteFile && errors.Is(err, problem.NotFound) {
		pin.Digest, pin.Missing = "", true
		return r.use(pin, nil)
	} else if err != nil {
		return nil, err
	}
	fetched, err := r.use(pin, data)
	if err != nil {
		return nil, err
	}
	if r.Confined || !r.Locking && address.IsUnder(key.URL, r.Typed) {
		return fetched, nil
	} else if !r.Locking {
		r.Notify(fmt.Sprintf("warning: %s is not pinned, so it may differ on the next run; `%s` pins it", key.Describe(), r.Command("lock")))
		return fetched, nil
	}
	downloads, err := store.Downloads()
	if err == nil {
		_, err = downloads.Put(data)
	}
	return fetched, err
}

func (r *Resolver) use(pin lockfile.Input, data []byte) (f *Fetched, err error) {
	f = &Fetched{Pin: pin, Path: "."}
	switch pin.Kind {
	case abi.RemoteFile:
		f.Files, f.Path = tree.New(), "file"
		err = f.Files.Add(f.Path, wire.KindFile, data)
	case abi.RemoteGit:
		f.Files, err = tree.Unpack(data)
	default:
		f.Files, err = tree.FromArchive(data, cmp.Or(r.MaxSize, tree.MaxSize))
	}
	if err == nil && pin.Kind == abi.RemoteChart {
		if top := f.Files["."].Children; len(top) != 1 || f.Files[top[0]+"/Chart.yaml"] == nil {
			return nil, errors.New("the archive is not a chart: it has no folder with a Chart.yaml")
		}
		f.Path = f.Files["."].Children[0]
	}
	if err != nil {
		return nil, err
	}
	for _, node := range f.Files {
		r.held += size.Bytes(len(node.Data))
	}
	if r.MaxSize > 0 && r.held > maxInputs*r.MaxSize {
		return nil, fmt.Errorf("the remote inputs together pass the limit of %s", maxInputs*r.MaxSize)
	}
	r.used[pin.Key] = f
	return f, nil
}

// Used returns the pins of all that was fetched.
func (r *Resolver) Used() (pins []lockfile.Input) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, fetched := range r.used {
		pins = append(pins, fetched.Pin)
	}
	return lockfile.Sorted(pins)
}
