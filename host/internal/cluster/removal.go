package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// removal is an object that the inventory names and the source no longer
// manages. One with no Action is not worth reporting.
type removal struct {
	node
	Change
	entry inventory.Entry

	ref        kube.Ref // Plural is empty if no such object can exist
	live       *metav1.ObjectMeta
	unreadable error // then nothing is known, and live means nothing
	dependsOn  []object.ID

	overwrites string // as in member
	disabledBy string // the mark in the source that says not to manage it
	inTheWay   bool   // to be deleted before the apply
	forgotten  bool   // it has left the inventory
}

func (x *removal) terminating() bool { return x.live != nil && x.live.DeletionTimestamp != nil }

func (x *removal) undeclaredHome() bool { return x.entry.State == inventory.Home }

// outstanding returns the removals that are still to be carried out.
func (p *plan) outstanding() []*removal {
	return filter(p.removals, func(x *removal) bool {
		return x.Outcome == Failed || x.Outcome == Planned && (x.Action == Remove || x.Action == Release)
	})
}

func (p *plan) inTheWay() []*removal {
	return filter(p.removals, func(x *removal) bool { return x.inTheWay })
}

// findRemovals locates what the inventory has beyond the members.
func (r *run) findRemovals(ctx context.Context, p *plan) error {
	if p.partial && !r.isAutomatic() {
		return nil
	}
	entries := map[object.ID]inventory.Entry{}
	for id, entry := range p.parent.Entries {
		if p.member(id) == nil && (p.hookIDs[id] == nil || r.deleting) && (!p.partial || !r.isBeyondUndo(id)) {
			entries[id] = entry
		}
	}
	for id, m := range p.declared {
		if _, recorded := entries[id]; m.disabled && !recorded {
			entries[id] = inventory.Entry{Version: m.resource.Version, Plural: m.resource.Plural, State: inventory.Pending}
		}
	}
	removals, err := r.locate(ctx, p, entries)
	for _, x := range removals {
		if m := p.declared[x.id]; m != nil {
			x.disabledBy, x.Source = m.markWith(unmanaged), m.Source
		}
	}
	p.removals = removals
	return err
}

// locate finds where recorded objects would be now, in a stable order.
func (r *run) locate(ctx context.Context, p *plan, entries map[object.ID]inventory.Entry) ([]*removal, error) {
	versions := map[schema.GroupVersionKind]bool{}
	for id, entry := range entries {
		versions[groupKind(id).WithVersion(entry.Version)] = true
	}
	kinds, err := p.findKinds(ctx, versions)
	if err != nil {
		return nil, err
	}
	var removals []*removal
	answers := map[schema.GroupVersionKind]error{}
	for _, id := range (inventory.Inventory{Entries: entries}).IDs() {
		entry := entries[id]
		gvk := groupKind(id).WithVersion(entry.Version)
		x := &removal{node: node{id: id}, entry: entry, Change: Change{ID: id, APIVersion: gvk.GroupVersion().String(), Plural: entry.Plural, Outcome: Planned}}
		kind := kinds[gvk]
		if x.unreadable = kind.err; errors.Is(kind.err, kube.ErrNoKind) {
			if _, asked := answers[gvk]; !asked {
				answers[gvk] = r.confirmGone(ctx, p.discovery, gvk, entry.Plural)
			}
			x.unreadable = answers[gvk]
		}
		if kind.Plural != "" && kind.Namespaced == (id.Namespace != "") {
			x.ref = kind.Ref(id.Namespace, id.Name)
		}
		removals = append(removals, x)
	}
	return removals, nil
}

// errUnconfirmed means that a kind is not served, and that only its CRD could tell whether objects remain.
var errUnconfirmed = errors.New("its kind is not served, and may come back")

// confirmGone returns nil if a kind that is not served can have no objects: it has no CRD.
func (r *run) confirmGone(ctx context.Context, discovery *kube.Discovery, gvk schema.GroupVersionKind, plural string) error {
	var crds []*metav1.ObjectMeta
	var err error
	switch {
	case !strings.Contains(gvk.Group, "."):
	case plural == "": // it was recorded before its kind was served
		crds, err = r.client.ListMeta(ctx, kube.CRDs, "", "")
		if slices.ContainsFunc(crds, func(crd *metav1.ObjectMeta) bool { return strings.HasSuffix(crd.Name, "."+gvk.Group) }) {
			return errUnconfirmed
		}
	default:
		var crd *metav1.ObjectMeta
		if crd, err = r.client.GetMeta(ctx, kube.CRDs.Ref("", plural+"."+gvk.Group)); crd != nil {
			return fmt.Errorf("CustomResourceDefinition %s exists, but serves no version", crd.Name)
		}
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	} else if err != nil {
		return err
	}
	return discovery.CheckUnserved(ctx, gvk.GroupVersion())
}

// wentWithItsKind reports whether a request failed with a 404 because the object's CRD has been deleted.
func (r *run) wentWithItsKind(ctx context.Context, x *removal, err error) bool {
	if !apierrors.IsNotFound(err) {
		return false
	}
	discovery, gvk := r.client.Discover(), groupKind(x.id).WithVersion(x.ref.Version)
	_, err = discovery.FindAnyVersion(ctx, gvk)
	return errors.Is(err, kube.ErrNoKind) && r.confirmGone(ctx, discovery, gvk, x.ref.Plural) == nil
}

// protection says why a live object must never be deleted, or returns "".
func protection(id object.ID, live *metav1.ObjectMeta) string {
	if mark := markWith(neverDeleted, live.Labels, live.Annotations); mark != "" {
		return "it is marked " + mark
	}
	if isSystemNamespace(id) {
		return "it is a system Namespace"
	}
	for _, owner := range live.OwnerReferences {
		if !fields.Ours(live).Has(fields.OwnerReference(owner.UID)) {
			return fmt.Sprintf("%s %s has become its owner", owner.Kind, owner.Name)
		}
	}
	return ""
}

// judge is the deletion rule: it decides x's action from x.live. It is asked
// again whenever the object turns out to have changed.
func (r *run) judge(x *removal, applied map[types.UID]bool) {
	x.Action, x.Note, x.forgotten = Keep, "", false
	switch {
	case x.disabledBy != "" && (x.live == nil || !r.marked(x.id, x.live)):
		x.Action, x.Note, x.forgotten = Ignore, "it is marked "+x.disabledBy, true
	case x.disabledBy != "":
		x.Action, x.Note = Release, "it is marked "+x.disabledBy
	case x.live == nil, applied[x.live.UID]: // gone, or a member under another API group
		x.Action, x.forgotten = "", true
	case x.live.Annotations[abi.SharedKey] != "" && !r.marked(x.id, x.live):
		x.Note, x.forgotten = "it is shared", true
	case !r.marked(x.id, x.live):
		x.Note, x.forgotten = "it no longer carries the set's marks", true
		if rival := r.rival(x.id, x.live); rival != "" {
			x.Note = "it now belongs to " + rival
		}
	case x.terminating():
		x.Note = "it is already being deleted"
	case r.orphaning:
		x.Action = Release
	case x.id == namespaceID(r.set.Namespace) && !r.deleting:
		if x.Note = "it holds the set's parent"; x.undeclaredHome() {
			x.Action = ""
		}
		x.entry = inventory.Entry{Version: x.entry.Version, Plural: x.entry.Plural, State: inventory.Home}
	case x.entry.State == inventory.Hook && !r.deleting && !runsToItsEnd(x.id): // such as a certificate that only an install makes
		x.Action = ""
	case r.opts.NoPrune:
		x.Note = "pruning is off"
	case r.stored != nil && r.stored.lacks(x.id):
		x.Note = "the revision has it, but not all of its values"
	case r.isBeyondUndo(x.id):
		x.Note = "the run that failed did not apply it"
	case r.stored != nil && !r.deleting && (x.entry.Found || r.isAutomatic() && r.stored.undoing.actions[x.id] == Adopt):
		x.Action, x.Note = Release, "it was there before the set adopted it"
	case x.entry.State == inventory.Hook && (stores[groupKind(x.id)] != nil || isContainer(x.id)):
		x.Action, x.Note = Release, "a hook made it, and it may hold data"
	case !r.owns(x.id, x.live):
		x.Action, x.Note = Release, "it now belongs to "+r.rival(x.id, x.live)
	case protection(x.id, x.live) != "":
		x.Action, x.Note = Release, protection(x.id, x.live)
	default:
		x.Action = Remove
	}
}

// hold spares an object for as long as others need it. It stays in the
// inventory, for a later run to try again; if the set is being deleted, it is released.
func (r *run) hold(p *plan, x *removal, reason string) {
	p.doomed.spare(x.live.UID)
	if x.Action, x.Note = Keep, reason; r.deleting {
		x.Action = Release
	}
}

func (p *plan) appliedUIDs() map[types.UID]bool {
	uids := make(map[types.UID]bool, len(p.members))
	for _, m := range p.members {
		if m.live != nil && m.live.UID != "" {
			uids[m.live.UID] = true
		}
	}
	return uids
}

// judgeAll decides every removal, and puts them in the order of prune.
func (r *run) judgeAll(ctx context.Context, p *plan) error {
	applied := p.appliedUIDs()
	for _, x := range p.removals {
		if _, recorded := p.parent.Entries[x.id]; !recorded {
			x.unreadable = nil // it is only declared as not to be managed
		}
		if x.unreadable != nil {
			r.judgeUnreadable(x)
			continue
		}
		r.judge(x, applied)
		if x.live == nil {
			continue
		}
		x.dependsOn, _ = parseDependsOn(x.live.Annotations[keyDependsOn]) // a damaged annotation is ignored
		x.dependsOn = append(x.dependsOn, sourcesOf(x.live.Annotations[object.SubstitutionsKey], x.id.Namespace)...)
		if x.disabledBy == "" {
			x.Source = x.live.Annotations[annotationSource]
		}
		if x.Action == Remove || x.terminating() && !x.forgotten {
			p.doomed.add(x.live.UID)
		}
	}
	p.orderRemovals()
	if err := r.holdInUse(ctx, p, false); err != nil {
		return err
	}
	return r.holdNeeded(ctx, p)
}

// judgeUnreadable keeps an entry in the inventory, unless the whole set is being orphaned.
func (r *run) judgeUnreadable(x *removal) {
	x.Action, x.Note = Keep, "it could not be read"
	switch unconfirmed := errors.Is(x.unreadable, errUnconfirmed); {
	case unconfirmed && (r.orphaning || !r.deleting): // to fail would stop a tenant's prunes for good, once an operator is removed
		x.Note, x.forgotten = errUnconfirmed.Error(), r.orphaning
	case r.opts.NoPrune:
	case unconfirmed:
		x.fail(problem.New("cannot tell whether it still exists: %w", x.unreadable).CommandHint("delete the set as someone who may read CRDs, or let the rest go with --orphan"))
	case kube.IsDenied(x.unreadable):
		x.fail(x.unreadable)
	default:
		x.fail(problem.New("cannot tell whether it still exists: %w", x.unreadable).Hint("bring that API back, or remove it for good"))
	}
}

// orderRemovals reverses the order of apply, except that webhook configurations go first, so that a webhook
// whose backend is down cannot block the rest.
func (p *plan) orderRemovals() {
	nodes := make([]*node, len(p.removals))
	for i, x := range p.removals {
		nodes[i], x.stage, x.needs = &x.node, stageOf(x.id), append(slices.Clone(x.dependsOn), x.containers()...)
		if x.id.Group == groupAdmission {
			x.stage = stageAdmission
		}
	}
	layer(nodes) // the objects of a cycle go together
	slices.SortStableFunc(p.removals, func(a, b *removal) int { return b.wave - a.wave })
}

// containers returns the Namespace and the CRD that x would go with.
func (x *removal) containers() []object.ID {
	return containersOf(x.id, x.entry.Plural)
}

func containersOf(id object.ID, plural string) []object.ID {
	return []object.ID{namespaceID(id.Namespace), {Group: kindCRD.Group, Kind: kindCRD.Kind, Name: plural + "." + id.Group}}
}

// holdNeeded spares what the objects that stay depend on, or live in.
func (r *run) holdNeeded(ctx context.Context, p *plan) error {
	if !slices.ContainsFunc(p.removals, p.mayDelete) {
		return nil
	}
	needed := map[object.ID]string{}
	need := func(ids []object.ID, format string, by object.ID) {
		for _, id := range ids {
			if needed[id] == "" {
				needed[id] = fmt.Sprintf(format, by)
			}
		}
	}
	for _, m := range p.members {
		need(m.dependsOn, "%s depends on it", m.id)
		need(containersOf(m.id, m.resource.Plural), "it holds %s, which is still declared", m.id)
	}
	// Dependents come first in this order, so a hold passes down a chain.
	for _, wave := range inWaves(p.removals, func(x *removal) int { return x.wave }) {
		err := each(ctx, filter(wave, p.mayDelete), func(x *removal) error {
			reason := needed[x.id]
			if reason == "" && isContainer(x.id) {
				reason = r.contents(ctx, p, x.id)
			}
			if reason != "" {
				x.InUse = false // it stays even once no Pod uses it
				r.hold(p, x, reason)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, x := range wave {
			if x.live != nil && x.Action != Remove && !x.terminating() {
				need(x.dependsOn, "%s stays, and depends on it", x.id)
			}
		}
	}
	return nil
}
