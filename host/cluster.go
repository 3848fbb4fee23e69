package host

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/host/internal/inventory"
	"github.com/bulkhead/bulkhead/host/internal/kube"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/version"
)

// Cluster is a connection to a Kubernetes API server. It keeps nothing between
// calls, and is safe for concurrent use.
//
// The values of Secrets are masked in all that its methods return.
type Cluster struct {
	client *kube.Client
	server string
}

// Connect prepares a connection, and sends nothing yet. The config's rate limit
// is not used: a run keeps a bounded number of requests in flight, and backs
// off when the server says so.
func Connect(config *rest.Config) (*Cluster, error) {
	if config.UserAgent == "" {
		config = rest.CopyConfig(config)
		config.UserAgent = "bulkhead/" + version.String()
	}
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{client, config.Host}, nil
}

// Namespaces returns the labels of the Namespaces that are not being deleted, by
// their names.
func (c *Cluster) Namespaces(ctx context.Context) (map[string]map[string]string, error) {
	return c.client.NamespaceLabels(ctx)
}

// Set names a group of objects that are applied and pruned together.
type Set struct {
	// Namespace holds the set's parent Secret and Lease. It is also the
	// namespace of the objects that name none.
	Namespace string
	Name      string
}

// String returns "namespace/name".
func (s Set) String() string { return inventory.Set(s).String() }

// ObjectRef identifies an object in a cluster.
type ObjectRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"` // empty if it is cluster-scoped
	Name       string `json:"name"`
}

// String returns "Deployment shop/web" or "Namespace shop".
func (r ObjectRef) String() string {
	return resource.ID{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.String()
}

func objectRef(apiVersion string, id resource.ID) ObjectRef {
	return ObjectRef{APIVersion: apiVersion, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}
