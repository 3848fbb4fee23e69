package host

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// Cluster is a connection to a Kubernetes API server. It keeps nothing between calls, and is safe for
// concurrent use. The values of Secrets are masked in all that its methods return.
type Cluster struct{ client *kube.Client }

// Connect prepares a connection, and sends nothing yet. The config's rate limit
// is not used: a run keeps a bounded number of requests in flight, and backs
// off when the server says so.
func Connect(config *rest.Config) (*Cluster, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{client}, nil
}

// Set names a group of objects that are applied and pruned together.
type Set struct {
	// Namespace holds the set's parent Secret and Lease. It is also the
	// namespace of the objects that name none.
	Namespace string
	Name      string
}

// ApplyOptions adjust [Cluster.Plan] and [Cluster.Apply]. The zero value is what
// `bulkhead apply` does with no flags: it validates, prunes, and keeps every guard.
type ApplyOptions struct {
	// Adopt takes over objects that another set or tool manages, and those that nobody
	// manages but whose values would change.
	Adopt bool
	// Force deletes and recreates an object whose change is immutable.
	Force bool
	// NoPrune keeps objects that are no longer rendered, for a later run to prune.
	NoPrune bool
	// Wait waits until every object is healthy, and prunes only then.
	Wait bool
	// Diff fills in [Change.Diff].
	Diff bool
	// AllowDeletes, if set, is the most objects that may be pruned. It replaces the guards
	// against a prune that destroys data, or that looks like an accident.
	AllowDeletes *int
	// Timeout bounds each wait: for the set's Lease, a dependency, a webhook,
	// or health. The default is five minutes.
	Timeout time.Duration
}

// Report says what a run would do, or what it did.
type Report struct {
	// Changes has one entry for each object: in the order of the apply, and then of the prune.
	Changes []Change
	// Warnings are the server's and our own, each once.
	Warnings []string
}

// Change is what a run does about one object. Its values match `bulkhead apply -o json`.
type Change struct {
	ObjectRef
	// Action is create, update, adopt, replace, delete, release, run, unchanged, keep or ignore.
	Action string
	// Outcome is planned, done, failed or skipped.
	Outcome string
	// Note gives the reason, where the action alone does not.
	Note string
	// Diff is a unified diff of the object as YAML, if one was asked for.
	Diff string
	// Err is set if the action failed.
	Err error
}

// ObjectRef identifies an object in a cluster. Namespace is empty if it is cluster-scoped.
type ObjectRef struct{ APIVersion, Kind, Namespace, Name string }

// String returns "Deployment shop/web" or "Namespace shop".
func (r ObjectRef) String() string {
	return object.ID{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String()
}

// Plan reports what [Cluster.Apply] would do, and writes nothing. Where Apply
// would refuse, Plan returns the same error, along with the report if planning got that far.
func (c *Cluster) Plan(ctx context.Context, set Set, rendering *Rendering, options ApplyOptions) (*Report, error) {
	return newReport(cluster.Plan(ctx, c.client, inventory.Set(set), rendering.objects(), options.internal(rendering)))
}

// Apply makes the cluster hold the rendering's objects as a set, and prunes the
// members that the rendering no longer has. The rendering's own ApplySet,
// Namespace and Context are for the caller to honour.
//
// Beside an error, the report says what was done; it is nil if the run ended
// before it had a plan. Cancelling the context stops the run within seconds.
// However a run ends, the next one finishes its work and leaves no orphan.
func (c *Cluster) Apply(ctx context.Context, set Set, rendering *Rendering, options ApplyOptions) (*Report, error) {
	return newReport(cluster.Apply(ctx, c.client, inventory.Set(set), rendering.objects(), options.internal(rendering)))
}

func (o ApplyOptions) internal(rendering *Rendering) cluster.Options {
	record := rendering.record
	record.Revision, record.Origin = rendering.Revision, rendering.Origin
	return cluster.Options{
		Provenance: record, Adopt: o.Adopt, Force: o.Force, NoPrune: o.NoPrune, Wait: o.Wait, Diff: o.Diff, AllowDeletes: o.AllowDeletes, Timeout: o.Timeout,
	}
}

func newReport(report *cluster.Report, err error) (*Report, error) {
	if report == nil {
		return nil, problem.Public(err)
	}
	public := &Report{Warnings: report.Warnings}
	for _, c := range report.Changes {
		ref := ObjectRef{c.APIVersion, c.ID.Kind, c.ID.Namespace, c.ID.Name}
		public.Changes = append(public.Changes, Change{ref, string(c.Action), string(c.Outcome), c.Note, c.Diff, problem.Public(c.Err)})
	}
	return public, problem.Public(err)
}
