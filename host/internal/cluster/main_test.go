package cluster

import (
	"context"
	"flag"
	"log"
	"os"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/bulkhead/bulkhead/build/testcluster"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
)

// All tests share one server, and keep apart by namespace and by name. One that
// disturbs the whole server does not call t.Parallel.
var (
	cluster *testcluster.Cluster
	admin   *kube.Client
	// witness checks the engine's work without sharing its client.
	witness *dynamic.DynamicClient
)

func TestMain(m *testing.M) {
	// Most tests wait on the server or on a Lease, not on a processor.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	var err error
	if cluster, err = testcluster.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	if admin, err = kube.New(cluster.Config); err != nil {
		log.Fatal(err)
	}
	witness = dynamic.NewForConfigOrDie(cluster.Config)
	code := m.Run()
	if err := cluster.Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}
