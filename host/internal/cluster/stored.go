package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// stored describes objects that come from the cluster. Whoever can write Secrets in the set's namespace
// may have put them there, and they would be applied with this run's rights.
type stored struct {
	number   int      // the revision that was asked for, or 0
	undoing  *undoing // only in an automatic rollback
	revision inventory.Revision
	fixes    []inventory.Revision // the partial revisions that are laid over it

	// known are the digests of trusted objects: a source has them, or they were found live.
	known map[string]bool
	// secrets are the live Secrets that holes are filled from.
	secrets map[object.ID]*unstructured.Unstructured

	filled  map[string]bool // the digests of the objects that had holes
	missing []object.ID     // the objects with a hole that cannot be filled
}

func newStored(known []object.Object) *stored {
	s := &stored{known: map[string]bool{}, filled: map[string]bool{}, secrets: map[object.ID]*unstructured.Unstructured{}}
	for _, obj := range known {
		s.known[object.Digest(obj)] = true
	}
	return s
}

func (s *stored) lacks(id object.ID) bool { return slices.Contains(s.missing, id) }

// objectOf reads an item, with or without its holes filled, and has a masker learn its secrets.
func objectOf(item revision.Item, raw []byte, masker *secret.Masker) (object.Object, error) {
	body, err := object.Decode(raw)
	obj := object.Object{
		APIVersion: object.Field[string](body, "apiVersion"), Kind: object.Field[string](body, "kind"), Source: item.Source, JSON: raw,
		Namespace: object.Field[string](body, "metadata", "namespace"), Name: object.Field[string](body, "metadata", "name"),
	}
	if masker.Learn(obj); item.Secret != "" {
		masker.LearnValues(filter(item.Secret.Values(body), func(value string) bool { return value != obj.Name && value != obj.Kind })...)
	}
	return obj, err
}

// readStored returns a revision's objects that keep chooses, with the live values in their holes.
func (r *run) readStored(ctx context.Context, from inventory.Revision, keep func(object.Object) bool) (objects []object.Object, _ revision.Document, failure error) {
	s := r.stored
	doc, err := r.store().Read(ctx, from.Stored)
	if err != nil {
		return nil, doc, err
	}
	value := func(hole revision.Hole) (string, bool) {
		ref := kube.Secrets.Ref(hole.Namespace, hole.Name)
		live, read := s.secrets[ref.ID()]
		if !read {
			live, err = r.client.Get(ctx, ref)
			s.secrets[ref.ID()], failure = live, cmp.Or(failure, unlessForbidden(err))
		}
		if live == nil {
			return "", false
		} else if r.learn(&plan{parent: new(inventory.Parent)}, map[object.ID]*unstructured.Unstructured{ref.ID(): live}); hole.Key == "" {
			r.masker.LearnValues(live.GetAnnotations()[revision.ShareKey])
			return live.GetAnnotations()[revision.ShareKey], true
		}
		encoded, found := object.Field[any](live.Object, "data", hole.Key).(string)
		if plain, _ := base64.StdEncoding.DecodeString(encoded); !hole.Base64 { // the server has checked it
			return string(plain), found
		}
		return encoded, found
	}
	for _, item := range doc.Items {
		obj, err := objectOf(item, item.Object, &r.masker)
		if err != nil {
			return nil, doc, err
		} else if !keep(obj) {
			continue
		}
		filled, hadHoles := doc.Fill(item, value)
		if filled == nil {
			id := obj.ID()
			r.warn(fmt.Sprintf("%s cannot be brought back: it has a value of another namespace's Secret, which is not stored and is no longer live", id))
			s.missing = append(s.missing, id, object.ID{Group: id.Group, Kind: id.Kind, Namespace: cmp.Or(id.Namespace, r.set.Namespace), Name: id.Name})
			continue
		} else if obj.JSON = filled; hadHoles {
			s.filled[object.Digest(obj)] = true
		}
		objects = append(objects, obj)
	}
	return objects, doc, failure
}

// storedHooks returns the hooks of the present revision, for a delete or a test.
func (r *run) storedHooks(ctx context.Context, parent *inventory.Parent) ([]object.Object, error) {
	if !parent.Release.Hooks || r.opts.NoHooks || r.orphaning || r.homeless {
		return nil, nil
	}
	whole := filter(parent.History.Revisions, func(rev inventory.Revision) bool { return rev.Objects == parent.Release.Objects })
	if len(whole) == 0 && r.testing {
		return nil, problem.New("the hooks of set %s are not stored", r.set).Hint("docs/rbac.md names the right that apply needs to store them")
	} else if len(whole) == 0 {
		r.warn("no hook is run, since the set's last revision is not stored")
		return nil, nil
	}
	r.stored.revision = whole[len(whole)-1]
	hooks, _, err := r.readStored(ctx, r.stored.revision, func(obj object.Object) bool { return obj.Hook() != "" })
	if err != nil && r.deleting {
		err = problem.Wrap(err).Hint("to delete the set without its hooks, %+v", problem.NoHooks)
	}
	return hooks, err
}

// reachesFar reports whether writing a member could escalate the rights of someone who may only write Secrets
// in the set's namespace.
func (r *run) reachesFar(m *member) bool {
	return m.id.Namespace != r.set.Namespace || m.id.Group == groupRBAC || m.substitutions != nil ||
		slices.ContainsFunc(tools, func(t tool) bool { return t.kind == groupKind(m.id) }) ||
		len(r.stored.filled) > 0 && r.stored.filled[object.Digest(m.written)]
}

// checkStored refuses to write stored objects that reach far, and shows them.
func (r *run) checkStored(ctx context.Context, p *plan) error {
	if r.stored == nil || r.opts.TrustStored {
		return nil
	}
	far := filter(p.everyMember(), func(m *member) bool {
		return m.Action.Writes() && r.reachesFar(m) && !r.stored.known[object.Digest(m.written)]
	})
	if len(far) == 0 {
		return nil
	}
	var shown strings.Builder
	for _, m := range far {
		var before map[string]any
		if live, _ := r.client.Get(ctx, m.ref()); live != nil && m.Action != Run { // without it, all is shown as new
			r.learn(p, map[object.ID]*unstructured.Unstructured{m.id: live})
			before = content(live)
			fields.KeepOurs(kube.MetaOf(live), before)
			before = withoutMarks(before)
		}
		diff, err := r.diff(m.id, before, withoutMarks(copyOf(m.body)))
		if err != nil {
			return err
		}
		fmt.Fprintf(&shown, "\n%s %s\n%s", m.Action, m.id, text.Printable(strings.TrimRight(diff, "\n")))
	}
	return problem.Denied.New("revision %d would reach beyond namespace %[3]s or grant rights, with %[2]s, and whoever can write Secrets there could have changed it:%[4]s",
		r.stored.revision.Number, count(len(far)), r.set.Namespace, shown.String()).Hint("if these are right, %+v", problem.TrustStored)
}

// StoredSet is a set's history, for reading.
type StoredSet struct {
	Revisions []inventory.Revision
	// Masker has learned the secrets of the revisions that have been read.
	Masker secret.Masker

	store revision.Store
}

// OpenHistory reads the list of a set's revisions.
func OpenHistory(ctx context.Context, client *kube.Client, set inventory.Set) (*StoredSet, error) {
	r := newRun(client, set, nil, Options{})
	if err := set.Check(); err != nil {
		return nil, err
	}
	parent, err := inventory.Load(ctx, client, set)
	if err != nil {
		return nil, r.finalError(err)
	} else if !parent.Exists() {
		return nil, r.noSuchSet()
	}
	return &StoredSet{Revisions: parent.History.Revisions, store: r.store()}, nil
}

// Objects returns a revision's objects, which are not masked.
func (s *StoredSet) Objects(ctx context.Context, number int) ([]object.Object, error) {
	found, err := findRevision(s.store.Set, s.Revisions, number)
	if err != nil {
		return nil, err
	}
	doc, err := s.store.Read(ctx, found.Stored)
	objects := make([]object.Object, len(doc.Items))
	for i, item := range doc.Items {
		raw, _ := doc.Fill(item, func(revision.Hole) (string, bool) { return secret.Placeholder, true })
		if err == nil {
			objects[i], err = objectOf(item, raw, &s.Masker)
		}
	}
	return objects, err
}

func findRevision(set inventory.Set, revisions []inventory.Revision, number int) (inventory.Revision, error) {
	at := slices.IndexFunc(revisions, func(r inventory.Revision) bool { return r.Number == number })
	if at < 0 {
		return inventory.Revision{}, problem.NotFound.New("set %s has no revision %d", set, number).CommandHint("`bulkhead history` lists those that are kept")
	}
	return revisions[at], nil
}
