package cluster

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// immutablePhrase matches how the server's validation refuses a transition. It
// looks only past the last quote, since what comes before may be the user's.
var immutablePhrase = regexp.MustCompile(`(?i)(immutable|cannot change|may not change|(may|can|must) ?not be (changed|updated)|self == oldSelf)[^"]*$` +
	`|^Forbidden: (updates to .* are forbidden|pod updates may not change|spec is immutable)`)

// immutableFields returns the fields that err says cannot change, or nil.
func immutableFields(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || byAdmission(err) || status.ErrStatus.Details == nil {
		return nil
	}
	var names []string
	for _, cause := range status.ErrStatus.Details.Causes {
		if immutablePhrase.MatchString(cause.Message) {
			names = append(names, cause.Field)
		}
	}
	return names
}

// dryRunCreate returns nil if the server would accept m as a new object. It
// validates and admits before it notices that the name is taken.
func (r *run) dryRunCreate(ctx context.Context, m *member) error {
	_, err := r.client.Create(ctx, m.ref(), m.body, kube.WriteOptions{DryRun: true, Strict: true})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// mayReplace returns nil if m may be deleted and created again, to get past the
// server's refusal to change it. m.live must be fresh.
func (r *run) mayReplace(ctx context.Context, p *plan, m *member, refusal error) error {
	// The server's own text can quote the whole object.
	refuse := func(hint string, args ...any) error {
		return problem.New("%s: field is immutable", strings.Join(immutableFields(refusal), ", ")).Hint(hint, args...)
	}
	protected := cmp.Or(m.markWith(neverDeleted|neverReplaced), markWith(neverReplaced, m.live.Labels, m.live.Annotations))
	if protected != "" {
		protected = "it is marked " + protected
	} else {
		protected = protection(m.id, m.live)
	}
	losesData, err := r.losesData(ctx, p, m)
	switch {
	case err != nil:
		return err
	case !r.owns(m.id, m.live):
		return refuse("only a member is ever recreated: adopt it as it is, and change it in a second apply")
	case protected != "":
		return refuse("it is never recreated, since %s", protected)
	case losesData && r.isAutomatic():
		return refuse("recreating this %s can lose data, which an automatic rollback never does", m.id.Kind)
	case losesData && m.annotations[keyForce] != "enabled":
		return refuse("recreating this %s can lose data, so it takes both %s and the annotation %s: enabled", m.id.Kind, problem.Force, keyForce)
	case !r.opts.Force:
		return refuse("undo the change, or %+v to delete the object and create it again", problem.Force)
	}
	if isContainer(m.id) {
		// Even what this run will prune counts: its turn comes only if all goes well.
		if held := r.contents(ctx, &plan{doomed: newDoomed()}, m.id); held != "" {
			return refuse("it is not recreated, since %s", held)
		}
	}
	if err := r.dryRunCreate(ctx, m); err != nil && !r.fitsInItsOwnQuota(ctx, m, err) {
		return problem.Wrap(err).Hint("the change is immutable, but the server would refuse the replacement, so the object was not deleted")
	}
	return nil
}

// losesData reports whether deleting m's live object could delete stored data.
func (r *run) losesData(ctx context.Context, p *plan, m *member) (bool, error) {
	if stores[groupKind(m.id)] != nil || isContainer(m.id) {
		return true, nil
	} else if groupKind(m.id) == kindStatefulSet {
		live, err := r.client.Get(ctx, m.ref())
		if live == nil || takesClaimsAlong(live) {
			return live != nil, err
		}
	}
	// The plan's other members are being written, so only what the server says of them counts.
	losses, err := r.findLosses(ctx, &plan{discovery: p.discovery}, []*removal{{node: m.node, ref: m.ref(), live: m.live}})
	return len(losses) > 0, err
}

// examineReplacement plans for a change that the server calls immutable. It
// returns only a fatal error.
func (r *run) examineReplacement(ctx context.Context, p *plan, m *member) error {
	switch err := r.mayReplace(ctx, p, m, m.objection); {
	case err == nil:
		m.noteReplacement(m.objection)
	case fatal(ctx, err):
		return err
	case kube.IsWebhookDown(err):
		m.noteReplacement(m.objection)
		m.Unchecked, _, _ = strings.Cut(err.Error(), "\n")
	default:
		m.fail(err)
	}
	return nil
}

func (m *member) noteReplacement(refusal error) {
	m.Action, m.Note = Replace, strings.Join(immutableFields(refusal), ", ")+" is immutable"
}

// replace deletes m's live object, so that the next attempt creates it.
func (r *run) replace(ctx context.Context, p *plan, m *member, refusal error) error {
	if err := r.mayReplace(ctx, p, m, refusal); err != nil {
		return err
	}
	m.noteReplacement(refusal)
	r.carryIgnored(ctx, m)
	_, err := r.deleteMember(ctx, p, m.ref(), m.live)
	return err
}
