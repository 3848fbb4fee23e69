// Package admin does what takes an administrator's rights in a cluster: it drains Nodes, and makes tokens.
package admin

import (
	"cmp"
	"context"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Cluster is a client for a cluster's API server.
type Cluster struct {
	client kubernetes.Interface
	notify func(string)
}

// Connect returns a client. It sends no request.
func Connect(as *rest.Config, notify func(string)) (*Cluster, error) {
	as = rest.CopyConfig(as)
	as.QPS, as.Timeout, as.WarningHandler = -1, cmp.Or(as.Timeout, 30*time.Second), rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(as)
	return &Cluster{client, notify}, err
}

// Ready returns an error unless the API server can serve.
func (c *Cluster) Ready(ctx context.Context) error {
	return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}
