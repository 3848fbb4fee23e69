package host

import (
	"errors"
	"path"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/internal/bridge"
)

func init() {
	bridge.ForNode = func(project any, node bridge.Node) { project.(*Project).node = node }
	bridge.Watch = func(project any) (*bridge.Usage, error) { return project.(*Project).watch() }
	bridge.Downloads = cache.Downloads
}

func (p *Project) watch() (*bridge.Usage, error) {
	w := p.source.work
	if w == nil {
		return nil, errors.New("the target is in no project\nhint: name its folder with --root")
	}
	usage := &bridge.Usage{Root: w.Files.Root(), Target: files.FromRoot(w.Target.Path), Paths: map[string]bool{}}
	var lock sync.Mutex
	w.Files.OnUse = func(name string) {
		lock.Lock()
		defer lock.Unlock()
		usage.Paths[name] = true
	}
	// These were read before, or are not read by every render.
	_, _ = w.Files.ReadNamed(w.Target.Dir, path.Base(w.Target.Path), manifest.MaxSize) // it may be a folder
	pins, err := w.Catalog.Lock()
	for _, pin := range pins.Plugins {
		usage.Downloads = append(usage.Downloads, pin.Digest)
	}
	for _, pin := range pins.Inputs {
		if !pin.Missing {
			usage.Downloads = append(usage.Downloads, pin.Digest)
		}
	}
	return usage, err
}
