// Policy is a validator: it refuses objects that no team owns.
package main

import (
	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

func main() {
	guest.Main(func(list *abi.ResourceList) error {
		for _, item := range list.Items {
			if item.Annotations()["config.kubernetes.io/local-config"] == "true" {
				continue // it configures a tool, and reaches no cluster
			}
			if item.Labels()["team"] == "" {
				list.Errorf(item, "metadata.labels.team", "every object needs a team")
			}
		}
		return nil
	})
}
