package abi_test

import (
	"fmt"

	"github.com/bulkhead/bulkhead/abi"
)

func ExampleObject_Set() {
	object := abi.Object{"kind": "Service"}
	object.Set("web", "metadata", "labels", "team")
	fmt.Println(object.Kind(), object.Labels())
	// Output: Service map[team:web]
}

func ExampleResourceList_Errorf() {
	list := abi.ResourceList{Items: []abi.Object{{"kind": "Service", "metadata": map[string]any{"name": "web"}}}}
	list.Errorf(list.Items[0], "metadata.labels.team", "every object needs a team")
	result := list.Results[0]
	fmt.Println(result.Severity, result.ResourceRef.Name, result.Field.Path)
	// Output: error web metadata.labels.team
}
