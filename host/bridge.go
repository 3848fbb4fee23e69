package host

import (
	"errors"

	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/internal/bridge"
)

func init() {
	bridge.ForNode = func(project any, node bridge.Node) { project.(*Project).node = node }
	bridge.Used = func(project any) (*bridge.Usage, error) { return project.(*Project).usage() }
	bridge.Downloads = cache.Downloads
}

func (p *Project) usage() (*bridge.Usage, error) {
	w := p.source.work
	if w == nil {
		return nil, errors.New("the target is in no project\nhint: name its folder with --root")
	}
	usage := &bridge.Usage{Root: w.Files.Root(), Target: files.FromRoot(w.Target.Path), Paths: map[string]bool{}}
	pins, err := w.Catalog.Lock() // which not every render reads
	for name, use := range w.Files.Used() {
		usage.Paths[name] = use == files.Read
	}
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
