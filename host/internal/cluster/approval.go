package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Approval identifies a plan. Its digest covers the source's objects, what is done to each live object, and
// the live values that would be lost. The digest is an HMAC, so it cannot be used to guess a Secret's value.
type Approval struct {
	Digest string

	key *string // kept, so that the digest stays the same once another set has created the Namespace
}

// ErrNotApproved means that the plan is not the expected one.
const ErrNotApproved problem.Kind = "the plan is not the approved one"

// NotApproved returns the error for a plan whose digest is not the expected one.
func NotApproved(got, expected string) error {
	return ErrNotApproved.New("the plan is not the approved one: its digest is %s, not %q", got, expected).
		Hint("nothing was written; the source or the cluster has changed since, so review `bulkhead diff` again")
}

func (r *run) checkApproval(p *plan) error {
	if want := r.opts.Expect; want != nil && want.Digest != p.approval.Digest {
		return NotApproved(p.approval.Digest, want.Digest)
	}
	return nil
}

// findPlanKey returns the digest's HMAC key: the parent's UID or, before the first apply, a Namespace's UID.
// It returns "" if neither can be read.
func (r *run) findPlanKey(ctx context.Context, p *plan) (string, error) {
	if p.parent.Exists() {
		return p.parent.UID(), nil
	}
	for _, name := range []string{r.set.Namespace, metav1.NamespaceSystem} {
		if live, err := r.client.GetMeta(ctx, kube.Namespaces.Ref("", name)); live != nil {
			return string(live.UID), nil
		} else if unlessForbidden(err) != nil {
			return "", err
		}
	}
	return "", nil
}

func (r *run) makeApproval(ctx context.Context, p *plan) error {
	if !r.opts.Diff {
		return nil
	} else if r.planKey == nil {
		key, err := r.findPlanKey(ctx, p)
		if r.planKey = &key; err != nil {
			return err
		}
	}
	objects := p.objects
	if release := p.source.Release; release != nil && release.StandIns != nil {
		if objects = release.StandIns; r.opts.Only != nil {
			objects = filter(objects, r.opts.Only)
		}
	}
	if *r.planKey == "" {
		objects = r.masker.MaskObjects(objects)
	}
	lines := []string{r.set.String(), object.Digest(objects...), fmt.Sprint(len(p.hooks))}
	add := func(c Change, live *metav1.ObjectMeta, overwrites string) {
		if *r.planKey == "" {
			overwrites = ""
		}
		// What is created follows from the objects, and may have a random name.
		if live != nil && c.Action.Writes() && (c.ID != p.home || r.createdHome == nil) {
			lines = append(lines, fmt.Sprint(c.Action, c.ID, live.UID, overwrites))
		}
	}
	for _, m := range p.members {
		if add(m.Change, m.live, m.overwrites); m.recorded && m.Action == Create {
			lines = append(lines, fmt.Sprint(m.Action, m.id))
		}
		if m.filledWith != nil && *r.planKey != "" {
			lines = append(lines, fmt.Sprintf("%s %q", m.id, m.filledWith))
		}
	}
	for _, x := range p.removals {
		add(x.Change, x.live, x.overwrites)
	}
	slices.Sort(lines)
	mac := hmac.New(sha256.New, []byte(*r.planKey))
	_ = json.NewEncoder(mac).Encode(lines) // they are strings
	p.approval = Approval{fmt.Sprintf("%x", mac.Sum(nil)[:16]), r.planKey}
	return nil
}

// overwritten returns a hash of the places in which two objects differ, with the values that the first has there.
func overwritten(before, after map[string]any) string {
	hash := sha256.New()
	object.EachDifference(before, after, func(path string, before, _ any) {
		if before != nil {
			_ = json.NewEncoder(hash).Encode([]any{path, before}) // it was decoded from JSON
		}
	})
	return fmt.Sprintf("%x", hash.Sum(nil))
}
