// Kpt is a KRM function on kpt's Go SDK. It refuses a Deployment with fewer than
// two replicas, and marks the others as checked.
package main

import (
	"os"

	"github.com/kptdev/krm-functions-sdk/go/fn"
)

func check(list *fn.ResourceList) (bool, error) {
	passed := true
	for _, item := range list.Items.Where(fn.IsGVK("apps", "v1", "Deployment")) {
		if replicas, _, _ := item.NestedInt("spec", "replicas"); replicas < 2 {
			list.Results, passed = append(list.Results, fn.ConfigObjectResult("too few replicas", item, fn.Error)), false
		} else if err := item.SetAnnotation("checked", "yes"); err != nil {
			return false, err
		}
	}
	return passed, nil
}

func main() {
	if fn.AsMain(fn.ResourceListProcessorFunc(check)) != nil {
		os.Exit(1)
	}
}
