package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
)

// DefaultHistory is how many revisions are kept unless the options say otherwise.
const DefaultHistory = 10

func (r *run) store() revision.Store { return revision.Store{Client: r.parentClient, Set: r.set} }

// rendered returns what the render took from the set, which may be nothing.
func (p *plan) rendered() *provenance.Release {
	return cmp.Or(p.source.Release, new(provenance.Release))
}

// openRevision records the plan, and stores its objects as a revision. The parent names the pieces before
// they are written, and lists the revision only once they all are.
func (r *run) openRevision(ctx context.Context, p *plan) error {
	p.unsettled = true
	// The controller's repairs and retries store no revision, or they would soon fill the history.
	if p.hooksOnly || r.opts.Applier != "" && r.stored == nil && p.history.Newest().Objects == p.digest() {
		return r.record(ctx, p)
	}
	number, keep := max(p.history.Count+1, p.rendered().Facts.Number), *cmp.Or(r.opts.History, new(DefaultHistory))
	if p.history.Count = number; keep == 0 {
		p.history = p.history.Trimmed(0)
		return r.record(ctx, p)
	}
	without := func(cause any) error {
		r.warn(fmt.Sprintf("no revision is stored, so there is no history or rollback for this run, and no hook for a delete or a test: %v", cause))
		return r.record(ctx, p)
	}
	allowed, err := r.store().Allowed(ctx, number)
	if fatal(ctx, err) {
		return err
	} else if !allowed {
		return without("that takes the right to get and delete Secrets in namespace " + r.set.Namespace)
	}
	pieces, sum, err := revision.Encode(r.document(p))
	if err != nil {
		return without(err)
	}
	stored, loose := inventory.Stored{Number: number, Pieces: len(pieces), Sum: sum}, p.history.Loose
	p.history.Loose = append(slices.Clone(loose), stored)
	if err := r.record(ctx, p); err != nil {
		return err
	} else if err := r.store().Write(ctx, number, pieces); fatal(ctx, err) {
		return err
	} else if err != nil {
		return without(err)
	}
	entry := inventory.Revision{Stored: stored, Time: r.client.ServerTime().Unix(), Source: p.revision, Objects: p.digest(), Outcome: inventory.Unfinished, Partial: p.partial}
	if entry.By, err = r.client.User(ctx); fatal(ctx, err) { // a server before 1.28 does not say
		return err
	}
	if r.stored != nil {
		entry.Restores = r.stored.revision.Number
	}
	p.history = inventory.History{Count: number, Revisions: append(slices.Clone(p.history.Revisions), entry), Loose: loose}.Trimmed(keep)
	p.opened = true
	return r.record(ctx, p)
}

func (r *run) document(p *plan) revision.Document {
	doc := revision.Document{Set: r.set.String(), Target: p.target, Origin: p.source.Origin, Cluster: p.source.Cluster.Name, Files: p.source.Files, Facts: p.rendered().Facts}
	doc.SetObjects(r.set.Namespace, p.objects, p.rendered().Secrets)
	for i, item := range doc.Items {
		// Values that come from the revision's own Secrets need no record, since a reader learns them from those Secrets.
		if p.source.Decrypted || len(p.rendered().Secrets)+len(doc.Holes) > 0 || r.stored != nil {
			body, _ := object.Decode(item.Object) // the plan has decoded it
			doc.Items[i].Secret = r.masker.Find(body)
		}
	}
	return doc
}

// closeRevision notes how the run has ended, and deletes the pieces that no revision has.
func (r *run) closeRevision(ctx context.Context, p *plan, failure error) {
	if p.history = p.historyAfter(failure); p.opened {
		counts := map[string]int{}
		for _, c := range r.outcome(p).Changes {
			if c.Outcome == Done {
				counts[string(c.Action)]++
			} else {
				counts[string(c.Outcome)]++
			}
		}
		if len(counts) > 0 {
			p.history.Revisions[len(p.history.Revisions)-1].Counts = counts
		}
	}
	_ = r.deleteLoose(ctx, p) // the next run tries again
}

// historyAfter returns the history once this run has ended. A run that adds no revision may mark an unfinished
// one as succeeded. It does so for a failed one only if the run has waited or written.
func (p *plan) historyAfter(failure error) inventory.History {
	h, newest := p.history, p.history.Newest()
	mends := newest.Outcome == inventory.Unfinished || newest.Outcome == inventory.Failed && (p.waits || p.unsettled)
	if !p.opened && (failure != nil || !mends || p.hooksOnly || newest.Objects != p.digest()) {
		return h
	}
	if newest.Outcome = inventory.Succeeded; failure != nil {
		newest.Outcome = inventory.Failed
	}
	h.Revisions = append(slices.Clone(h.Revisions[:len(h.Revisions)-1]), newest)
	return h
}

func (r *run) deleteLoose(ctx context.Context, p *plan) (failure error) {
	p.history.Loose = filter(p.history.Loose, func(stored inventory.Stored) bool {
		err := r.store().Delete(ctx, stored)
		failure = cmp.Or(failure, err)
		return err != nil
	})
	return failure
}

// deleteHistory is for a set that is about to go.
func (r *run) deleteHistory(ctx context.Context, p *plan) error {
	if r.homeless {
		return nil
	}
	p.history = p.history.Trimmed(0)
	if err := r.record(ctx, p); err != nil {
		return err
	}
	err := r.deleteLoose(ctx, p)
	if kube.IsDenied(err) {
		r.warn(fmt.Sprintf("the set's revisions stay, in the Secrets with the label %s=%s: %v", revision.Label, r.setID, err))
		return nil
	}
	return cmp.Or(err, r.store().DeleteUnlisted(ctx), r.deleteRecords(ctx))
}
