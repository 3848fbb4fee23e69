package host_test

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bulkhead/bulkhead/host"
)

func ExampleCluster_Apply() {
	deploy := func(ctx context.Context, target, kubeconfig string) error {
		project, err := host.Open(target, host.Options{})
		if err != nil {
			return err
		}
		defer project.Close()
		rendering, err := project.Render(ctx)
		if err != nil {
			return err
		}
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return err
		}
		cluster, err := host.Connect(config)
		if err != nil {
			return err
		}
		report, err := cluster.Apply(ctx, host.Set{Namespace: "shop", Name: "shop"}, rendering, host.ApplyOptions{Wait: true})
		if report != nil { // also after an error, to say how far it came
			for _, change := range report.Changes {
				fmt.Println(change.Action, change.ObjectRef, change.Outcome)
			}
		}
		return err
	}
	if err := deploy(context.Background(), "overlays/prod", "prod.kubeconfig"); err != nil {
		fmt.Println(err)
	}
}
