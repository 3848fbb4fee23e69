// Command which prints the path of a pinned program, and installs it first if
// need be:
//
//	go run ./build/tools/which kustomize
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/bulkhead/bulkhead/build/tools"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: which PROGRAM")
		os.Exit(2)
	}
	path, err := tools.Path(context.Background(), os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, "which:", err)
		os.Exit(1)
	}
	fmt.Println(path)
}
