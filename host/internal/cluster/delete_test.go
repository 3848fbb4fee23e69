package cluster

import (
	"net/http"
	"testing"
	"time"
)

func (f fixture) delete(opts DeleteOptions) *Report {
	f.t.Helper()
	report, err := Delete(f.ctx, f.client, f.set, opts)
	f.must(err)
	return report
}

func TestDeleteRemovesTheNamespaceThatApplyCreatedLast(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.change(f.apply(list(configMaps(12), deployment("web", "", ""))...), "Namespace/$NS", Create)
	f.wantIdle(list(configMaps(12), deployment("web", "", ""))...)

	f, proxy := f.through(nil)
	f.change(f.delete(DeleteOptions{DryRun: true}), "Namespace/$NS", Remove)
	_, err := Delete(f.ctx, f.client, f.set, DeleteOptions{AllowDeletes: new(3)})
	f.wantError(err, "--allow-deletes allows 3")
	f.wantNoWrites(proxy)

	f.delete(DeleteOptions{})
	f.wantOrder(proxy, http.MethodDelete, "/web", "/c0", "/secrets/bulkhead-set-app", "/namespaces/$NS")
	f.wantGone("Namespace/$NS", "Secret/bulkhead-set-app", "Lease/bulkhead-set-app", "ConfigMap/c11")
}

func TestDeleteSparesWhatAPruneWould(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.apply(configMap("a"), configMap("kept", detached))
	f.delete(DeleteOptions{})
	f.wantReleased("ConfigMap/kept")
	f.wantReleased("Namespace/$NS")
	f.wantGone("ConfigMap/a", "Secret/bulkhead-set-app")

	existing := newFixture(t)
	existing.apply(configMap("a"))
	existing.delete(DeleteOptions{})
	existing.wantPresent("Namespace/$NS")
	_, err := Delete(existing.ctx, admin, existing.set, DeleteOptions{})
	existing.wantError(err, "there is no set $NS/app")
}

func TestOrphanedSetCanBeAdoptedUnderANewName(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.apply(configMapOf("a", "k: v, later: x"))
	same := f.sameUID("ConfigMap/a")
	f.delete(DeleteOptions{Orphan: true})
	f.wantReleased("ConfigMap/a")
	f.wantReleased("Namespace/$NS")
	f.wantGone("Secret/bulkhead-set-app")

	renamed := f.named("renamed")
	f.change(renamed.apply(configMapOf("a", "k: v, later: x")), "ConfigMap/a", Adopt)
	renamed.apply(configMap("a"))
	f.wantField("ConfigMap/a", "map[k:v]", "data")
	same()
}

func TestDeleteCanWaitForFinalizers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("slow", "finalizers: [example.com/hold]"))
	_, err := Delete(f.ctx, admin, f.set, DeleteOptions{Wait: true, Timeout: 100 * time.Millisecond})
	f.wantError(err, "ConfigMap $NS/slow is still being deleted")
	f.wantRecorded("ConfigMap/slow")
	f.patch("ConfigMap/slow", `{"metadata":{"finalizers":null}}`)
	f.delete(DeleteOptions{Wait: true})
	f.wantGone("Secret/bulkhead-set-app")
}
