package pipeline

import (
	"fmt"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
)

// engine is a cache and the workers that use it. Open projects share one, so
// that many targets load a module no more often than one does.
type engine struct {
	cache cache.Dir
	pool  *sandbox.Pool
	users int
}

var (
	enginesLock sync.Mutex
	engines     = map[cache.Dir]*engine{}
)

// Share is one project's hold on an engine, taken on first use.
type Share struct {
	held *engine
}

// Hold keeps workers alive between projects, which must not have the cache within them. It returns that cache.
func (s *Share) Hold(notify func(string)) cache.Dir { return s.acquire("", notify).cache }

func (s *Share) acquire(projectRoot string, notify func(string)) *engine {
	enginesLock.Lock()
	defer enginesLock.Unlock()
	if s.held != nil {
		return s.held
	}
	dir, err := cache.Open(projectRoot)
	if err != nil {
		dir = ""
	}
	if engines[dir] == nil {
		dir.Begin()
		engines[dir] = &engine{cache: dir, pool: sandbox.NewPool(dir.Compiled())}
		if err != nil {
			notify(fmt.Sprintf("there is no cache, so each run compiles its plugins again: %v\nhint: set %s to a folder that you can write", err, cache.DirVariable))
		}
	}
	s.held = engines[dir]
	s.held.users++
	return s.held
}

// Release ends the hold. The last one to go ends the workers.
func (s *Share) Release() {
	enginesLock.Lock()
	defer enginesLock.Unlock()
	if s.held == nil {
		return
	}
	if s.held.users--; s.held.users == 0 {
		s.held.pool.Close()
		delete(engines, s.held.cache)
	}
	s.held = nil
}
