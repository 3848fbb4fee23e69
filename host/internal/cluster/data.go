package cluster

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const groupSnapshots = "snapshot.storage.k8s.io"

// stores are the kinds whose objects stand for stored data. Each function reports whether deleting a
// live object can destroy any.
var stores = map[schema.GroupKind]func(live map[string]any) bool{
	kindClaim: func(live map[string]any) bool {
		return object.Field[string](live, "status", "phase") == "Bound" || object.Field[string](live, "spec", "volumeName") != ""
	},
	{Kind: "PersistentVolume"}: func(live map[string]any) bool {
		return object.Field[string](live, "status", "phase") == "Bound" ||
			object.Field[string](live, "spec", "claimRef", "uid") != "" && object.Field[string](live, "spec", "persistentVolumeReclaimPolicy") != "Retain"
	},
	{Group: groupSnapshots, Kind: "VolumeSnapshot"}: func(live map[string]any) bool {
		return object.Field[string](live, "status", "boundVolumeSnapshotContentName") != ""
	},
	{Group: groupSnapshots, Kind: "VolumeSnapshotContent"}: func(live map[string]any) bool {
		return object.Field[string](live, "spec", "deletionPolicy") == "Delete"
	},
}

// loss is stored data that a delete would destroy.
type loss struct {
	store kube.Ref  // has no name if it stands for a StatefulSet's claims that we may not list
	cause object.ID // what is deleted, which may be the store itself
}

func describeLosses(losses []loss) string {
	var described []string
	for _, l := range losses {
		switch id := l.store.ID(); {
		case id.Name == "":
			described = append(described, "the claims of "+l.cause.String())
		case id == l.cause:
			described = append(described, id.String())
		default:
			described = append(described, fmt.Sprintf("%s (with %s)", id, l.cause))
		}
	}
	return someOf(described)
}

// findLosses returns the data that some deletes would destroy, directly or by cascading.
func (r *run) findLosses(ctx context.Context, p *plan, deletes []*removal) ([]loss, error) {
	suspects, err := r.claimsThatGoWith(ctx, p, deletes)
	if err != nil {
		return nil, fmt.Errorf("check the prune for stored data: %w", err)
	}
	for _, x := range deletes {
		if stores[groupKind(x.id)] != nil && groupKind(x.id) != kindClaim {
			suspects[x.ref] = x.id
		}
	}
	return r.confirmLosses(ctx, suspects)
}

// confirmLosses returns the suspects that hold data. Each is mapped to what would remove it.
func (r *run) confirmLosses(ctx context.Context, suspects map[kube.Ref]object.ID) ([]loss, error) {
	var refs []kube.Ref
	for ref := range suspects {
		if ref.Name != "" {
			refs = append(refs, ref)
		}
	}
	seen, err := r.lookUpWhole(ctx, refs)
	var losses []loss
	for ref, cause := range suspects {
		// An object that cannot be read may hold data.
		if s, read := seen[ref.ID()]; !read || s.err != nil || s.object != nil && stores[groupKind(ref.ID())](s.object.Object) {
			losses = append(losses, loss{ref, cause})
		}
	}
	slices.SortFunc(losses, func(a, b loss) int { return inventory.CompareIDs(a.store.ID(), b.store.ID()) })
	return losses, err
}

// claimsThatGoWith maps each PersistentVolumeClaim that the deletes would remove to the deleted object that causes it.
func (r *run) claimsThatGoWith(ctx context.Context, p *plan, deletes []*removal) (map[kube.Ref]object.ID, error) {
	l, namespaces, going := r.newLineage(p, deletes), map[string]bool{}, map[kube.Ref]object.ID{}
	for _, x := range deletes {
		if namespaces[x.id.Namespace] = true; groupKind(x.id) == kindClaim {
			going[x.ref] = x.id
		}
	}
	if namespaces[""] || len(l.deliverers) > 0 { // what they take along may be anywhere
		namespaces[""], namespaces[r.set.Namespace] = true, true
	}
	claims, hidden, err := listIn(ctx, kube.Claims, namespaces, r.client.ListMeta)
	if err != nil {
		return nil, err
	}
	claims = filter(claims, func(claim *metav1.ObjectMeta) bool {
		return claim.DeletionTimestamp == nil && !isEphemeral(claim) && (namespaces[""] || namespaces[claim.Namespace])
	})
	for _, claim := range claims {
		cause, err := l.goesWith(ctx, claim, 0)
		if cause == (object.ID{}) && err == nil && namespaces[""] {
			cause, err = l.namespaceGoesWith(ctx, claim.Namespace)
		}
		if fatal(ctx, err) {
			return nil, err
		} else if err != nil { // its owner cannot be read, and may be an operator's work
			cause = firstCustomResource(deletes, claim.Namespace)
		}
		if cause != (object.ID{}) {
			going[kube.Claims.Ref(claim.Namespace, claim.Name)] = cause
		}
	}
	// A StatefulSet's controller may not have made it the owner of its claims yet.
	for _, x := range filter(deletes, func(x *removal) bool { return groupKind(x.id) == kindStatefulSet }) {
		names, err := r.claimsDeletedBy(ctx, x.ref)
		if err != nil {
			return nil, err
		} else if names != nil && hidden[x.id.Namespace] {
			going[kube.Claims.Ref(x.id.Namespace, "")] = x.id
		}
		for _, claim := range claims {
			if names != nil && claim.Namespace == x.id.Namespace && names.MatchString(claim.Name) {
				going[kube.Claims.Ref(claim.Namespace, claim.Name)] = x.id
			}
		}
	}
	return going, nil
}

// isEphemeral reports whether a claim is a Pod's scratch space, which goes whenever the Pod does.
func isEphemeral(claim *metav1.ObjectMeta) bool {
	owner := metav1.GetControllerOfNoCopy(claim)
	return owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" && strings.HasPrefix(claim.Name, owner.Name+"-")
}

func firstCustomResource(deletes []*removal, namespace string) object.ID {
	for _, x := range deletes {
		if stageOf(x.id) == stageCustom && x.id.Namespace == namespace {
			return x.id
		}
	}
	return object.ID{}
}

func takesClaimsAlong(statefulSet *unstructured.Unstructured) bool {
	return object.Field[string](statefulSet.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// claimsDeletedBy returns a pattern for the names of the claims that are deleted with a StatefulSet, or nil if
// it retains them.
func (r *run) claimsDeletedBy(ctx context.Context, statefulSet kube.Ref) (*regexp.Regexp, error) {
	live, err := r.client.Get(ctx, statefulSet)
	if live == nil || !takesClaimsAlong(live) {
		return nil, err
	}
	var prefixes []string
	for _, template := range object.Field[[]any](live.Object, "spec", "volumeClaimTemplates") {
		prefixes = append(prefixes, regexp.QuoteMeta(object.Field[string](template, "metadata", "name")+"-"+statefulSet.Name))
	}
	if prefixes == nil {
		return nil, nil
	}
	return regexp.Compile(`^(` + strings.Join(prefixes, "|") + `)-\d+$`)
}

// lossesByScaling returns a StatefulSet's live replicas, and the claims that it would delete if it had the member's.
func (r *run) lossesByScaling(ctx context.Context, m *member) (replicas int64, _ []loss, _ error) {
	if groupKind(m.id) != kindStatefulSet || object.Field[string](m.body, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete" ||
		m.createOnly || m.leavesReplicas() || m.ignores("spec", "replicas") {
		return 0, nil, nil
	}
	live, err := r.client.Get(ctx, m.ref())
	if live == nil {
		return 0, nil, err
	}
	wanted, _ := strconv.ParseInt(fmt.Sprint(object.Field[any](m.body, "spec", "replicas")), 10, 64) // the server has accepted it before
	replicas, suspects := object.Field[int64](live.Object, "spec", "replicas"), map[kube.Ref]object.ID{}
	for _, template := range object.Field[[]any](live.Object, "spec", "volumeClaimTemplates") {
		for i := wanted; i < replicas; i++ {
			ordinal := object.Field[int64](live.Object, "spec", "ordinals", "start") + i
			suspects[kube.Claims.Ref(m.id.Namespace, fmt.Sprintf("%s-%s-%d", object.Field[string](template, "metadata", "name"), m.id.Name, ordinal))] = m.id
		}
	}
	losses, err := r.confirmLosses(ctx, suspects)
	return replicas, losses, err
}

// spareData fails the deletes that would destroy data which was not there when the plan was made.
func (r *run) spareData(ctx context.Context, p *plan, removals []*removal) error {
	deletes := filter(removals, func(x *removal) bool { return x.Action == Remove })
	if r.opts.AllowDeletes != nil || r.deleting || len(deletes) == 0 {
		return nil
	}
	losses, err := r.findLosses(ctx, p, deletes)
	for _, x := range deletes {
		if own := filter(losses, func(l loss) bool { return l.cause == x.id }); len(own) > 0 {
			p.doomed.spare(x.live.UID)
			x.Action = Keep
			x.fail(errGainedData(own))
		}
	}
	return err
}

func errGainedData(losses []loss) error {
	return problem.New("deleting it would now destroy stored data: %s", describeLosses(losses)).Hint("run again with %s, if that is meant", problem.AllowDeletes)
}
