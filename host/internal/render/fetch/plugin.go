package fetch

import (
	"cmp"
	"context"
	"errors"

	"github.com/bulkhead/bulkhead/host/internal/render/fetch/remote"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// PullPlugin puts a tenant's pinned plugin in the store, since no tenant can run `bulkhead pull`. A
// missing pin is reported when the plugin is looked up.
func (r *Resolver) PullPlugin(ctx context.Context, name, source string) error {
	bounds := remote.Bounds{Permit: (&Resolver{Allowed: r.Allowed}).PermitAllowed, Size: r.MaxSize}
	place, err := address.Parse(source)
	if err == nil {
		err = errors.Join(bounds.Permit(place), r.Policy.CheckDownload(source))
	}
	lock, lockErr := r.Lock()
	downloads, storeErr := store.Downloads()
	pin := lock.Plugins[name]
	if err = cmp.Or(err, lockErr, storeErr); err != nil || pin.Source != source {
		return err
	}
	module, err := downloads.Get(pin.Digest)
	if err != nil {
		if module, err = remote.Module(ctx, source, pin.Digest, bounds); err == nil {
			_, err = downloads.Put(module)
		}
	}
	if limit := maxInputs * r.MaxSize; err == nil && r.pulled.Add(int64(len(module))) > int64(limit) {
		return problem.Limit.New("the downloaded plugins together are larger than the limit of %s", limit)
	}
	return err
}
