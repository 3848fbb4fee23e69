package host_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/bulkhead/bulkhead/host"
)

func ExampleProject_Render() {
	project, err := host.Open("-", host.Options{
		Stdin: strings.NewReader(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer project.Close()

	rendering, err := project.Render(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	printed, err := rendering.YAML()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(printed))
	// Output:
	// apiVersion: v1
	// kind: Namespace
	// metadata:
	//   name: shop
}
