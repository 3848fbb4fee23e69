package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

const eventTest = "test"

// hookEvents maps the words that a hook may list to their events. A word that maps to "" is accepted, but never run.
var hookEvents = map[string]string{
	"pre-install": "pre-install", "post-install": "post-install", "pre-upgrade": "pre-upgrade", "post-upgrade": "post-upgrade",
	"pre-rollback": "pre-rollback", "post-rollback": "post-rollback", "pre-delete": "pre-delete", "post-delete": "post-delete",
	"test": eventTest, "test-success": eventTest, "test-failure": "",
}

// The times at which a hook's object is deleted.
const (
	beforeCreation = "before-hook-creation"
	afterSuccess   = "hook-succeeded"
	afterFailure   = "hook-failed"
)

// hook is an object that is run at one event.
type hook struct {
	*member
	weight   int
	policies []string
}

func commaList(value string) (words []string) {
	for word := range strings.SplitSeq(strings.ToLower(value), ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

func runsToItsEnd(id object.ID) bool {
	return groupKind(id) == kindJob || groupKind(id).String() == "Pod"
}

// events returns the hook events that this run fires, provided that its objects have changed.
func (r *run) events(p *plan, fromHelm bool) []string {
	action := "upgrade"
	switch facts := p.rendered().Facts; {
	case r.opts.NoHooks, r.opts.Only != nil:
		return nil
	case r.testing:
		return []string{eventTest}
	case p.left:
		return []string{"post-delete"}
	case r.deleting:
		action = "delete"
	case r.stored != nil:
		action = "rollback"
	case !fromHelm && !p.old.IsInstalled() && (facts.Number == 0 || facts.Install):
		action = "install"
	}
	return []string{"pre-" + action, "post-" + action}
}

// declareHook adds a hook to the plan, once for each of this run's events that it lists.
func (r *run) declareHook(p *plan, m *member) error {
	key := object.HookKey(m.annotations)
	isOurs := key == object.HookKeys[0] // another tool's marks are read as that tool does
	weight, err := strconv.Atoi(cmp.Or(m.annotations[key+"-weight"], "0"))
	if err != nil && isOurs {
		return fmt.Errorf("%s-weight is not a whole number", key)
	}
	policies := commaList(cmp.Or(m.annotations[key+"-delete-policy"], beforeCreation))
	if isOurs && slices.ContainsFunc(policies, func(word string) bool { return word != beforeCreation && word != afterSuccess && word != afterFailure }) {
		return fmt.Errorf("%s-delete-policy can only list %s, %s and %s", key, beforeCreation, afterSuccess, afterFailure)
	}
	var listed []string
	words := commaList(m.annotations[key])
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { _, known := hookEvents[word]; return !known }) {
		return problem.New("%s is %q, which is not a list of events", key, m.annotations[key]).
			Hint("list test, or pre- or post- with install, upgrade, rollback or delete")
	}
	for _, word := range words {
		listed = append(listed, hookEvents[word])
	}
	p.hookIDs[m.id], m.hash = m, m.digest()
	events := r.events(p, false)
	if other := r.events(p, true); r.opts.Adopt && !slices.Equal(events, other) { // only the live objects tell which
		events = append(events, other...)
	}
	for _, event := range filter(events, func(event string) bool { return slices.Contains(listed, event) }) {
		copied := *m
		copied.Action, copied.Hook, copied.Unchecked = Run, event, ""
		p.hooks = append(p.hooks, &hook{&copied, weight, policies})
	}
	return nil
}

// hasChanged reports whether the objects differ from the last successful run's.
func (p *plan) hasChanged() bool {
	if last := p.old.Release; last.Objects != "" {
		return !last.Done || last.Objects != p.digest()
	}
	// A record of format 1 has the hooks for installs and upgrades as ordinary objects.
	return slices.ContainsFunc(p.everyMember(), func(m *member) bool { return p.old.Entries[m.id].Hash != m.hash && !m.createOnly && !m.shared }) || len(p.outstanding()) > 0
}

// planHooks drops the hooks of a run that only repairs, and checks the others.
func (r *run) planHooks(ctx context.Context, p *plan) error {
	if r.stored != nil && !p.hooksOnly {
		r.warnOfLimits(p)
	}
	events := r.events(p, p.unrecordedRelease() != "")
	p.hooks = filter(p.hooks, func(h *hook) bool { return slices.Contains(events, h.Hook) })
	if len(p.hookIDs) > 0 && r.opts.Only != nil {
		r.warn("no hook is run for a part of the source")
	}
	if !p.hooksOnly && !p.partial && (len(p.hookIDs) > 0 || p.old.Release.Hooks) {
		// A format 1 record has no revision, which a delete would need for its hooks.
		if p.changed = p.hasChanged(); !p.changed {
			p.hooks, p.changed = nil, p.old.Release.Objects == ""
		}
	}
	last := func(h *hook) int { return map[bool]int{true: 1}[runsToItsEnd(h.id)] } // a Job may need the other hooks that share its name
	slices.SortStableFunc(p.hooks, func(a, b *hook) int {
		return cmp.Or(cmp.Compare(b.Hook, a.Hook), cmp.Compare(a.weight, b.weight), cmp.Compare(a.id.Name, b.id.Name), last(a)-last(b))
	})
	for _, h := range p.hooks { // one at a time, since two may share a body
		if err := r.examineHook(ctx, p, h); fatal(ctx, err) {
			return err
		} else if err != nil {
			h.fail(err)
		}
	}
	return nil
}

func (r *run) examineHook(ctx context.Context, p *plan, h *hook) (err error) {
	if h.readable.Plural == "" || h.schemaChanges() {
		return nil
	} else if err := r.tidy(ctx, h.member); err != nil {
		return err
	}
	if h.live, err = r.client.GetMeta(ctx, h.ref()); err != nil {
		return err
	} else if err := r.mayUse(p, h); err != nil {
		return err
	}
	h.found = h.live != nil && !r.marked(h.id, h.live) && !p.inherits(h.id)
	if r.opts.NoValidate {
		return nil
	}
	// Any other refusal may be for lack of what an earlier hook makes.
	if err := r.dryRunCreate(ctx, h.member); fatal(ctx, err) || kube.IsSchemaError(err) || apierrors.IsInvalid(err) && !byAdmission(err) || kube.IsDenied(err) {
		return err
	}
	return nil
}

// mayUse refuses a hook whose name is taken by an object that the set does not own.
func (r *run) mayUse(p *plan, h *hook) error {
	if h.live == nil || r.owns(h.id, h.live) || r.opts.Adopt || p.member(h.id) != nil && !p.member(h.id).keepsValues {
		return nil
	}
	return problem.New("it is a hook, and an object of its name exists that belongs to %s", cmp.Or(r.rival(h.id, h.live), "nobody")).
		Hint("delete that object, or to take it over, %+v", problem.Adopt)
}

// hookEntries returns the record of the objects that hooks have made, or are about to.
func (p *plan) hookEntries() map[object.ID]inventory.Entry {
	entries := map[object.ID]inventory.Entry{}
	add := func(m *member) {
		entries[m.id] = inventory.Entry{Version: m.resource.Version, Plural: m.resource.Plural, State: inventory.Hook, Found: m.found || p.parent.Entries[m.id].Found}
	}
	for id, m := range p.hookIDs {
		if _, recorded := p.parent.Entries[id]; recorded && !p.hooksOnly && !p.partial {
			add(m)
		}
	}
	for _, m := range p.leftByHooks {
		add(m)
	}
	for _, h := range p.hooks {
		if entry, recorded := p.parent.Entries[h.id]; !recorded || entry.State == inventory.Hook || !p.partial {
			add(h.member)
		}
	}
	return entries
}
