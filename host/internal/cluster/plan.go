package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// plan is what a run intends and, as it goes, what it has done.
type plan struct {
	target, revision string
	home             object.ID // the parent's Namespace
	parent           *inventory.Parent
	source           provenance.Record
	applier          types.UID
	unsaved          bool                // the parent must be written, even if nothing else is
	portNames        map[string]bool     // that the source refers to
	old              inventory.Inventory // as the run found it
	discovery        *kube.Discovery

	declared map[object.ID]*member // including unmanaged objects
	members  []*member             // in the order of apply
	ignored  []Change
	removals []*removal             // in the order of prune
	external map[object.ID]kube.Ref // dependencies that are not members
	earlier  map[object.ID]*member  // another set's objects, from Options.After

	objects   []object.Object
	digest    func() string // of objects
	approval  Approval      // only for a diff
	history   inventory.History
	unsettled bool // the run has set out to write
	hooksOnly bool // it is a delete or a test
	opened    bool // this run added the newest revision
	left      bool // a delete has got past its first hooks

	hookIDs     map[object.ID]*member // of all hooks that the source has
	hooks       []*hook               // the hooks to run, in order
	leftByHooks []*member             // what the hooks of another tool have made, which the set takes over
	changed     bool                  // there are hooks, and the objects differ from the last successful run's

	missingHome *member
	partial     bool // the source has more than is declared here

	doomed *doomed
	waits  bool // for health, before the prune
	// sourceLines are the lines of all values that the members have, masked.
	sourceLines    func() map[string]bool
	deletesAllowed bool // the user allowed this run's deletes by number
	succeeded      bool
}

// member returns the managed member with an identity, or nil.
func (p *plan) member(id object.ID) *member {
	if m := p.declared[id]; m != nil && !m.disabled {
		return m
	}
	return nil
}

// expected is like member, and also finds what another set is about to apply.
func (p *plan) expected(id object.ID) *member { return cmp.Or(p.member(id), p.earlier[id]) }

// everyMember returns the members, and the hooks that are to run.
func (p *plan) everyMember() []*member {
	all := slices.Clone(p.members)
	for _, h := range p.hooks {
		all = append(all, h.member)
	}
	return all
}

// objectsFor returns the objects to plan with, now that the parent is known.
func (r *run) objectsFor(ctx context.Context, parent *inventory.Parent, given []object.Object) (_ []object.Object, err error) {
	switch release := r.opts.Provenance.Release; {
	case r.deleting || r.testing:
		return r.storedHooks(ctx, parent)
	case r.stored != nil:
		return r.restore(ctx, parent)
	case release == nil || release.Parent == parent.Version():
		return given, nil
	case r.opts.RenderAgain == nil:
		return nil, problem.Transient.New("set %s has changed since its objects were rendered", r.set).Hint("render them again")
	}
	if given, r.opts.Provenance, err = r.opts.RenderAgain(ctx); err != nil {
		return nil, err
	}
	r.learnSource(given)
	return given, checkProvenance(r.client, r.opts.Provenance)
}

// plan makes a plan, and only reads. If it refuses the run, it still returns the plan, so that it can be shown.
func (r *run) plan(ctx context.Context, objects []object.Object) (*plan, error) {
	if err := r.set.Check(); err != nil {
		return nil, err
	}
	parent, err := inventory.Load(ctx, r.parentClient, r.set)
	if err != nil {
		return nil, ErrRecord.Wrap(err)
	}
	if objects, err = r.objectsFor(ctx, parent, objects); err != nil {
		return nil, err
	}
	p := &plan{
		hooksOnly: r.deleting || r.testing, history: parent.History, left: r.deleting && parent.Release.Leaving, hookIDs: map[object.ID]*member{},
		target: r.opts.Provenance.Target, revision: r.opts.Provenance.Revision, deletesAllowed: r.opts.AllowDeletes != nil && !r.opts.NoPrune,
		applier: cmp.Or(r.opts.Applier, parent.Applier), home: namespaceID(r.set.Namespace), source: r.opts.Provenance, waits: r.opts.Wait, parent: parent, old: parent.Inventory, discovery: r.client.Discover(), doomed: newDoomed(),
		declared: map[object.ID]*member{}, external: map[object.ID]kube.Ref{},
	}
	if p.partial = r.opts.Only != nil || r.testing; r.opts.Only != nil {
		objects = filter(objects, r.opts.Only)
	}
	p.objects, p.digest = objects, sync.OnceValue(func() string { return object.Digest(objects...) })
	if r.stored != nil && len(r.stored.fixes) == 0 && r.opts.Only == nil { // its holes may have been filled with other values
		p.digest = func() string { return r.stored.revision.Objects }
	}
	p.expect(r.opts.After)
	p.prepareMasks(&r.masker)
	if err := r.declare(ctx, p, objects); err != nil {
		return nil, problem.Invalid.Wrap(err)
	}
	empty := len(p.declared)+len(p.hookIDs) == 0
	for _, step := range []func(context.Context, *plan) error{
		r.checkHazards,
		r.findSources,
		r.findHome,
		func(context.Context, *plan) error { return problem.Invalid.Wrap(p.order()) },
		r.tidyAll,
		r.findExternal,
		r.survey,
		r.findAutoscaled,
		r.keepLiveValues,
		r.examineAll,
		r.judgeAll,
		r.weighObjections,
		r.planHooks,
		r.planInheritance,
		r.makeDiffs,
		r.makeApproval,
	} {
		if err := step(ctx, p); err != nil {
			return nil, err
		}
	}
	// A set to which another target has added is no longer a Konfiguration's to delete.
	if r.opts.Applier == "" && p.applier != "" && !slices.Contains(p.old.Targets, p.target) && slices.ContainsFunc(p.members, func(m *member) bool { return !m.recorded }) {
		p.applier = inventory.Command
	}
	if slices.ContainsFunc(p.everyMember(), func(m *member) bool { return m.Outcome == Failed }) {
		return p, problem.Invalid.Wrap(p.failure("nothing was applied or pruned"))
	}
	if err := cmp.Or(r.checkApproval(p), r.checkStored(ctx, p), r.checkMoves(p), r.checkSeed(ctx, p)); err != nil {
		return p, err
	}
	if err := r.guard(ctx, p, empty); err != nil || p.idle() {
		return p, err
	}
	return p, ErrRecord.Wrap(inventory.CheckSize(r.set, p.largestInventory()))
}

func (r *run) noSuchSet() error {
	return problem.New("there is no set %s in this cluster", r.set).CommandHint("check --applyset, --namespace and --context")
}

// findHome sees whether the parent's Namespace has to be created, or was
// created by a run that got no further.
func (r *run) findHome(ctx context.Context, p *plan) error {
	if p.parent.Exists() || r.opts.ParentClient != nil {
		return nil
	}
	id := namespaceID(r.set.Namespace)
	live, err := r.client.GetMeta(ctx, kube.Namespaces.Ref("", id.Name))
	if err != nil {
		return unlessForbidden(err) // a user who is confined to the Namespace implies that it exists
	}
	declared := p.declared[id]
	switch {
	case live != nil && live.DeletionTimestamp != nil:
		return problem.New("%s is being deleted, so it cannot hold set %s", id, r.set).Hint("run again once it is gone")
	case live != nil:
		if declared == nil && r.marked(id, live) {
			p.parent.Entries = map[object.ID]inventory.Entry{id: {Version: "v1", Plural: kube.Namespaces.Plural, State: inventory.Home}}
		}
	case p.earlier[id] != nil:
	case declared == nil:
		body, _ := json.Marshal(metav1.PartialObjectMetadata{ // it is plain data
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: id.Kind}, ObjectMeta: metav1.ObjectMeta{Name: id.Name},
		})
		home, err := newMember(object.Object{APIVersion: "v1", Kind: id.Kind, Name: id.Name, JSON: body})
		if err != nil {
			return err
		}
		home.resource, home.readable, home.Note = kube.Namespaces, kube.Namespaces, "it will hold the set's parent"
		r.place(home)
		p.missingHome, p.declared[id], p.members = home, home, append(p.members, home)
	case declared.disabled:
		return problem.New("%s does not exist, and is marked %s", id, declared.markWith(unmanaged)).Hint("create it, or keep the set in another namespace")
	default:
		p.missingHome = declared
	}
	return nil
}

// findExternal locates the dependencies that the source does not declare.
func (r *run) findExternal(ctx context.Context, p *plan) error {
	for _, m := range p.members {
		for _, id := range m.dependsOn {
			if _, known := p.external[id]; known || p.expected(id) != nil {
				continue
			}
			kind, err := p.discovery.FindAnyVersion(ctx, groupKind(id).WithVersion(""))
			if errors.Is(err, kube.ErrNoKind) || err == nil && kind.Namespaced != (id.Namespace != "") {
				return missingDependency(m, id)
			} else if err != nil {
				return fmt.Errorf("%s depends on %s: %w", describe(m.id, m.Source), id, err)
			}
			p.external[id] = kind.Ref(id.Namespace, id.Name)
		}
	}
	return nil
}

func missingDependency(m *member, id object.ID) error {
	key := keyDependsOn
	if slices.ContainsFunc(m.substitutions, func(s *substitution) bool { return s.source == id }) {
		key = object.SubstitutionsKey
	}
	return problem.New("%s depends on %s, which is neither in the set nor in the cluster", describe(m.id, m.Source), id).
		Hint("check the group, kind, namespace and name in %s", key)
}

// observe reads the metadata of everything that the plan is about.
func (r *run) observe(ctx context.Context, p *plan) (sawStray bool, _ error) {
	var refs []kube.Ref
	for _, m := range p.members {
		if m.readable.Plural != "" {
			refs = append(refs, m.readable.Ref(m.id.Namespace, m.id.Name))
		}
	}
	for _, x := range p.removals {
		if x.ref.Plural != "" {
			refs = append(refs, x.ref)
		}
	}
	for _, ref := range p.external {
		refs = append(refs, ref)
	}
	seen, err := r.lookUpMeta(ctx, refs)
	if err != nil {
		return false, err
	}
	for _, m := range p.members {
		m.live, m.objection = seen[m.id].object, seen[m.id].err
		for _, id := range m.dependsOn {
			if p.expected(id) == nil && seen[id].object == nil && seen[id].err == nil {
				return false, missingDependency(m, id)
			}
		}
	}
	for _, x := range p.removals {
		x.live, x.unreadable = seen[x.id].object, cmp.Or(x.unreadable, seen[x.id].err)
	}

	for id, s := range seen {
		sawStray = sawStray || r.isStray(p, id, s.object) && (id != p.home || p.parent.Exists())
	}
	return sawStray, nil
}

// writes counts the members that need a write, done or not.
func (p *plan) writes() int {
	return len(filter(p.members, func(m *member) bool { return m.needsWrite }))
}

// idle reports whether no object is to be written or deleted.
func (p *plan) idle() bool {
	return !p.changed && len(p.hooks)+len(p.records()) == 0 && p.writes() == 0 && len(p.outstanding()) == 0 && !slices.ContainsFunc(p.removals, p.mayDelete)
}
