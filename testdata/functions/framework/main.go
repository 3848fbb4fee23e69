// Framework is a KRM function on kyaml's fn/framework. It sets the labels in its
// ConfigMap on every object.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

func label(list *framework.ResourceList) error {
	for _, item := range list.Items {
		for key, value := range list.FunctionConfig.GetDataMap() {
			if err := item.PipeE(yaml.SetLabel(key, value)); err != nil {
				return err
			}
		}
	}
	list.Results = append(list.Results, &framework.Result{Severity: framework.Info, Message: fmt.Sprintf("labelled %d objects", len(list.Items))})
	return nil
}

func main() {
	if err := framework.Execute(framework.ResourceListProcessorFunc(label), &kio.ByteReadWriter{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
