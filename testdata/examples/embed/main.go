// Embed renders a target with package host, and lists the objects. A module of
// its own builds it with two lines in go.mod, after `make build` in a checkout:
//
//	require github.com/bulkhead/bulkhead v0.0.0
//	replace github.com/bulkhead/bulkhead => PATH/TO/CHECKOUT
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bulkhead/bulkhead/host"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embed TARGET")
	}
	if err := list(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func list(target string) error {
	project, err := host.Open(target, host.Options{})
	if err != nil {
		return err
	}
	defer project.Close()
	rendering, err := project.Render(context.Background())
	if err != nil {
		return err
	}
	for _, object := range rendering.Objects {
		fmt.Printf("%s %s, from %s\n", object.Kind, object.Name, object.Source)
	}
	return nil
}
