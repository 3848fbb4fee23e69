// Bulkhead renders Kubernetes objects through sandboxed plugins, and applies
// them to a cluster; or makes a machine a node.
package main

import (
	"github.com/urfave/cli/v3"

	agent "github.com/bulkhead/bulkhead/agent/cli"
	"github.com/bulkhead/bulkhead/cmd/bulkhead/internal/ballast"
	host "github.com/bulkhead/bulkhead/host/cli"
	"github.com/bulkhead/bulkhead/internal/program"
)

func commands() []*cli.Command { return append(host.Commands(), agent.Commands()...) }

func main() {
	ballast.Drop()
	program.Main(commands())
}
