package controller

import (
	"context"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// fluxPoll is how often a run that is under way looks at its Flux source. Most end before the first look.
const fluxPoll = 2 * time.Second

// watchRevision interrupts the work if the source moves on from a revision, until stop is called.
func (r *reconciliation) watchRevision(ctx context.Context, revision string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	spec := r.k.Spec
	watching.Go(func() {
		for {
			var now string
			if spec.SourceRef != nil && kube.Sleep(ctx, fluxPoll) == nil {
				if _, live, err := r.readFlux(ctx, *spec.SourceRef); err == nil && live.Status.Artifact != nil {
					now = live.Status.Artifact.Revision
				}
			} else if spec.Source != nil && kube.Sleep(ctx, max(r.times.Interval, fluxPoll)) == nil {
				if source, err := r.fetch(ctx); err == nil { // or else the next run says why
					now = source.revision
				}
			} else {
				return
			}
			if now != "" && now != revision {
				r.interrupt(r.key)
				return
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}
