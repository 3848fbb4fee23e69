package guest_test

import (
	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// This is all of a validator's main.
func ExampleMain() {
	guest.Main(func(list *abi.ResourceList) error {
		for _, item := range list.Items {
			if item.Namespace() == "default" {
				list.Errorf(item, "metadata.namespace", "nothing belongs in default")
			}
		}
		return nil
	})
}

// The step needs `facts = ["cluster-name"]`.
func ExampleFact() {
	guest.Main(func(list *abi.ResourceList) error {
		var cluster string
		if err := guest.Fact(abi.FactClusterName, &cluster); err != nil {
			return err
		}
		for _, item := range list.Items {
			item.Set(cluster, "metadata", "labels", "cluster")
		}
		return nil
	})
}
