// Bulkhead renders Kubernetes objects through sandboxed plugins, and applies
// them to a cluster; or makes a machine a node.
package main

import (
	agent "github.com/bulkhead/bulkhead/agent/cli"
	host "github.com/bulkhead/bulkhead/host/cli"
	"github.com/bulkhead/bulkhead/internal/program"
)

func main() {
	program.Main(append(host.Commands(), agent.Commands()...))
}
