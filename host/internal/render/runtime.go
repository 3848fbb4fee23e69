package render

import (
	"cmp"
	"context"
	"sync"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/source"

	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/host/internal/render/cache"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Runtime holds what renders share: the caches, and worker processes that have loaded modules. The
// zero value is ready, and is safe for concurrent use.
type Runtime struct {
	mu    sync.Mutex
	pools map[cache.Dir]*sandbox.Pool // a cache inside a project has a folder of its own
}

// Render runs a pipeline, and then the validators that the policy requires. If a step fails, the
// result has no items, but it has all that was said until then. Cancelling the context kills the
// plugins that are running.
func (rt *Runtime) Render(ctx context.Context, request Request) (Result, error) {
	if !request.Trust.granted {
		return Result{}, problem.Denied.New("the render has been granted nothing")
	}
	identify := func(*provenance.Record) {}
	if request.Purpose == Apply {
		identify = request.Source.Identify(ctx)
	}
	r := rt.newRun(request, new(secret.Masker))
	err := r.runPipeline(ctx)
	if target := request.Source.Target; err != nil && request.Follow != nil && target.Kind == source.Plain && target.Path == abi.SourceDir {
		err = problem.Wrap(err).Hint("in a Flux or an Argo CD repository, name the folder that one cluster starts from")
	} else if err == nil && request.Follow != nil {
		err = r.follow(ctx)
		r.trimCache(ctx)
	}
	if err == nil && request.Purpose <= Print {
		err = r.runRequired(ctx)
	}
	if err == nil && request.Purpose <= Write {
		r.result.Ciphertext = r.findCiphertext(ctx)
	}
	result := r.finish()
	identify(&result.Record)
	// Only now is every Secret known, so only now can anything be shown.
	if err = cmp.Or(context.Cause(ctx), problem.Mask(err, r.secrets.MaskMessage)); err != nil {
		result.Items, result.Deliveries = nil, nil
	}
	return result, err
}

// open returns the cache for a project, which is "" if there can be none, and the workers that use it.
func (rt *Runtime) open(projectRoot string, notify func(string)) (cache.Dir, *sandbox.Pool) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	dir, err := cache.Open(projectRoot)
	if rt.pools[dir] != nil {
		return dir, rt.pools[dir]
	} else if rt.pools == nil {
		rt.pools = map[cache.Dir]*sandbox.Pool{}
	}
	if err != nil {
		notify(cacheWarning("there is no cache, so each run compiles its plugins again", err))
	}
	dir.Begin()
	rt.pools[dir] = sandbox.NewPool(dir.Compiled())
	return dir, rt.pools[dir]
}

func cacheWarning(what string, err error) string {
	return problem.Format(problem.New("%s: %v", what, err).Hint("set %s to a folder that you can write", store.CacheVariable))
}

// TrimTenants removes tenants' oldest downloads and compiled modules, until each folder fits the limit.
func (rt *Runtime) TrimTenants(limit size.Bytes) {
	dir, _ := cache.Open("") // with no cache, there are still the downloads
	dir.TrimTenants(limit)
}

// Close ends the idle workers. The runtime starts new ones if it is used again.
func (rt *Runtime) Close() {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	for _, pool := range rt.pools {
		pool.Close()
	}
}
