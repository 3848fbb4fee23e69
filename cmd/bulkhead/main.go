// Bulkhead renders Kubernetes objects through sandboxed plugins, and applies
// them to a cluster.
package main

import (
	"github.com/bulkhead/bulkhead/host/cli"
	"github.com/bulkhead/bulkhead/internal/program"
)

func main() {
	program.Main(cli.Commands())
}
