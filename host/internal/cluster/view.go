package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/cluster/revision"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Site is a set, and the clients with which it is applied.
type Site struct {
	Client, ParentClient *kube.Client // as in Options
	Set                  inventory.Set
	Adopt                bool
}

// View answers what the steps of one render ask about a set. It only reads, and is safe for concurrent use.
type View struct {
	*viewed
	facts   provenance.Facts
	repeats bool // it shows the set as the last revision's render saw it
	standIn bool // it gives no secret seed

	mu      sync.Mutex // guards what follows
	found   map[string][]string
	secrets []object.Object
	// dated says that an answer depends on which revision this is, chancy that a step used the time or the seed,
	// and placed that a step was told the namespace.
	dated, chancy, placed bool
}

// viewed is what the views of a set share.
type viewed struct {
	r         *run
	parent    *inventory.Parent
	discovery *kube.Discovery
	cluster   func() (abi.Cluster, error)
	now       int64

	lock    sync.Mutex // guards what follows
	seed    []byte
	shares  map[string]string // by namespace
	sharing sharing
	helm    map[string]*helmRelease
}

// OpenView returns the view that the last revision had, or the next revision's view if there is none to repeat.
func OpenView(ctx context.Context, site Site) (*View, error) {
	r := newRun(site.Client, site.Set, nil, Options{ParentClient: site.ParentClient, Adopt: site.Adopt})
	if err := site.Set.Check(); err != nil {
		return nil, err
	}
	parent, err := inventory.Load(ctx, r.parentClient, r.set)
	if err != nil {
		return nil, r.finalError(ErrRecord.Wrap(err))
	}
	shared := &viewed{r: r, parent: parent, discovery: r.client.Discover(), now: r.client.ServerTime().Unix(), seed: parent.Release.Seed.Secret, shares: map[string]string{}, helm: map[string]*helmRelease{}}
	shared.cluster = sync.OnceValues(func() (abi.Cluster, error) { return shared.discovery.Describe(ctx) })
	if shared.seed == nil {
		shared.seed = []byte(rand.Text())
	}
	if err := shared.readShares(ctx); err != nil {
		return nil, r.finalError(err)
	}
	v := &View{viewed: shared, facts: parent.Release.Facts, repeats: true}
	if v.facts.Number == 0 {
		return v.Next(), nil
	}
	return v, nil
}

// Next returns the view of a new revision.
func (v *View) Next() *View {
	facts := provenance.Facts{Number: v.parent.History.Count + 1, Time: v.now, Install: !v.parent.IsInstalled()}
	if !facts.Install || v.parent.Release.Facts.Number > 0 && !v.parent.Release.Facts.Install { // as after a failed adoption
		facts.Number, facts.Install = max(facts.Number, 2), false
	}
	for _, release := range v.helm {
		if release != nil {
			facts.Number, facts.Install = max(facts.Number, release.revision+1), false
		}
	}
	return &View{viewed: v.viewed, facts: facts}
}

// StandIn returns a view like this one with a fixed seed and time, or nil if no step used either, or the view
// repeats the last revision.
func (v *View) StandIn() *View {
	if !v.chancy || v.repeats {
		return nil
	}
	return &View{viewed: v.viewed, facts: provenance.Facts{Number: v.facts.Number, Install: v.facts.Install}, standIn: true}
}

// Unseeded returns a view that differs from this one only in its fixed seed.
func (v *View) Unseeded() *View {
	return &View{viewed: v.viewed, facts: v.facts, repeats: v.repeats, standIn: true}
}

// Namespace returns the set's namespace.
func (v *View) Namespace() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.placed = true
	return v.r.set.Namespace
}

// Name returns the set's name.
func (v *View) Name() string { return v.r.set.Name }

// Cluster returns the cluster's version and kinds.
func (v *View) Cluster() (abi.Cluster, error) { return v.cluster() }

// Time returns the revision's time.
func (v *View) Time() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dated, v.chancy = true, true
	return time.Unix(v.facts.Time, 0)
}

// Seed returns the secret that the set's random values come from.
func (v *View) Seed() []byte {
	if v.standIn {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.chancy = true
	parts, _ := json.Marshal([]any{v.seed, v.shares}) // they are strings
	sum := sha256.Sum256(parts)
	return sum[:]
}

// Revision returns the revision's number. If the run adopts, helm may name a Helm release whose numbering the
// set continues.
func (v *View) Revision(ctx context.Context, helm *abi.Lookup) (abi.Revision, error) {
	v.mu.Lock()
	v.dated = true
	v.mu.Unlock()
	revision := abi.Revision{Number: v.facts.Number, Install: v.facts.Install}
	if helm == nil || !v.r.opts.Adopt {
		return revision, nil
	}
	v.lock.Lock()
	defer v.lock.Unlock()
	key := helm.Namespace + "/" + helm.Name
	release, read := v.helm[key]
	if !read {
		var err error
		if release, err = readHelmRelease(ctx, v.r.client, helm.Namespace, helm.Name); err != nil {
			return revision, fmt.Errorf("look for Helm's record of the release: %w", err)
		} else if release != nil && release.records == nil && (v.parent.IsInstalled() || !v.parent.Exists()) { // its adoption is over
			release = nil
		}
		v.helm[key] = release
	}
	if release != nil && !v.repeats {
		revision = abi.Revision{Number: max(revision.Number, release.revision+1)}
	}
	return revision, nil
}

// LookUp returns live objects. Without a grant, it returns only an object that the query names and the set
// owns. For any other, the error is [problem.Denied].
func (v *View) LookUp(ctx context.Context, query abi.Lookup, granted func(object.ID) bool) (objects []object.Object, _ error) {
	kind, err := v.discovery.Find(ctx, schema.FromAPIVersionAndKind(query.APIVersion, query.Kind))
	if errors.Is(err, kube.ErrNoKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	} else if !kind.Namespaced {
		query.Namespace = ""
	}
	ref := kind.Ref(query.Namespace, query.Name)
	id, denied := ref.ID(), &Ungranted{ref.ID(), kind.Namespaced}
	var live []*unstructured.Unstructured
	switch allowed := granted(id); {
	case query.Name == "" && !allowed:
		return nil, denied
	case query.Name == "":
		live, err = v.r.client.List(ctx, kind, query.Namespace, "")
	case kind.Namespaced && query.Namespace == "": // no object has that name
	default:
		var one *unstructured.Unstructured
		if one, err = v.r.client.Get(ctx, ref); one != nil {
			live = append(live, one)
		}
		// Whether it exists is more than the step may know of another namespace.
		if !allowed && !fatal(ctx, err) && (one != nil && !v.isOwn(id, one) || one == nil && query.Namespace != v.r.set.Namespace && !v.declares(id)) {
			return nil, denied
		}
	}
	for _, one := range live {
		if id.Namespace, id.Name = one.GetNamespace(), one.GetName(); v.shows(id, one) {
			objects = append(objects, v.answer(id, one))
		}
	}
	return objects, err
}

// Ungranted is a lookup that needs a grant.
type Ungranted struct {
	ID         object.ID
	Namespaced bool
}

func (*Ungranted) Error() string { return "it is not one of the set's own objects" }

// Is makes it a [problem.Denied].
func (*Ungranted) Is(target error) bool { return target == problem.Denied }

// Wanted returns what a grant must name.
func (u *Ungranted) Wanted() (id object.ID, namespaced bool) { return u.ID, u.Namespaced }

func (v *View) declares(id object.ID) bool {
	entry, recorded := v.parent.Entries[id]
	return recorded && !entry.Found
}

func (v *View) isOwn(id object.ID, live *unstructured.Unstructured) bool {
	meta := kube.MetaOf(live)
	if v.r.marked(id, meta) {
		return !v.parent.Entries[id].Found
	} else if meta.Annotations[abi.SharedKey] != "" && groupKind(id) == kindCRD {
		return v.declares(id)
	}
	v.lock.Lock()
	defer v.lock.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(v.helm)), func(release *helmRelease) bool { return release != nil && release.lists(id, meta) })
}

// shows reports whether a lookup sees an object. A repeat does not see what its own revision made, and takes
// out the keys that it added, unless someone has changed the object since.
func (v *View) shows(id object.ID, live *unstructured.Unstructured) bool {
	if groupKind(id) == kindSecret && isReserved(id.Name) {
		return false
	}
	isOwn, data := v.isOwn(id, live), object.Field[map[string]any](live.Object, "data")
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dated = v.dated || isOwn
	entry, recorded := v.parent.Entries[id]
	keys, found := v.facts.Found[resourceID(id)]
	asWritten := entry.State == inventory.Pending || entry.State == inventory.Hook && !v.isEdited(live) || v.r.drift(id, entry, live, false) == InSync
	if v.repeats && isOwn && recorded && asWritten {
		if !found {
			return false
		}
		maps.DeleteFunc(data, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	}
	if isOwn {
		if v.found == nil {
			v.found = map[string][]string{}
		}
		v.found[resourceID(id)] = slices.Sorted(maps.Keys(data))
	}
	return true
}

// isEdited reports whether another manager has written to an object's data.
func (*View) isEdited(live *unstructured.Unstructured) bool {
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != kube.FieldManager && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:data"`) {
			return true
		}
	}
	return false
}

// answer returns a live object without managedFields, our marks and the seed share, since a chart may copy its
// metadata.
func (v *View) answer(id object.ID, live *unstructured.Unstructured) object.Object {
	live.SetManagedFields(nil)
	delete(object.Field[map[string]any](live.Object, "metadata", "annotations"), revision.ShareKey)
	raw, _ := json.Marshal(withoutMarks(live.Object)) // it was decoded from JSON
	obj := object.Object{APIVersion: live.GetAPIVersion(), Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, JSON: raw}
	if groupKind(id) == kindSecret {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.secrets = append(v.secrets, obj)
	}
	return obj
}

// Settle decides whether a render with this view is final. If not, it returns the view to render with next. If
// so, it returns nil and what the apply must know. random says that the objects have random values, and Settle
// may then annotate their Secrets.
func (v *View) Settle(objects []object.Object, random bool, failure error) (*View, *provenance.Release) {
	next := v.Next()
	if failure != nil {
		if v.repeats && v.dated {
			return next, nil
		}
		return nil, nil
	}
	release := &provenance.Release{Facts: v.facts, Seed: provenance.Seed{Secret: v.seed}, Parent: v.parent.Version(), Placed: v.placed, Secrets: v.secrets}
	if random && v.share(objects, release) {
		return &View{viewed: v.viewed, facts: v.facts, repeats: v.repeats}, nil
	}
	switch isRepeat := v.repeats && object.Digest(objects...) == v.parent.Release.Objects; {
	case isRepeat:
	case v.dated && (v.repeats || next.facts.Number != v.facts.Number || next.facts.Install != v.facts.Install):
		return next, nil
	default:
		v.repeats, v.facts, release.Facts = false, next.facts, next.facts
		release.Facts.Found = v.found
	}
	for _, key := range slices.Sorted(maps.Keys(v.helm)) {
		inherited := cmp.Or(v.helm[key], new(helmRelease))
		release.Inherited, release.Records = append(release.Inherited, inherited.objects...), append(release.Records, inherited.records...)
	}
	return nil, release
}
