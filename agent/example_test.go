package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent"
)

// With saved facts, a plan needs neither root nor the machine itself.
func ExamplePlan() {
	config, err := agent.ReadConfig("agent.json")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := agent.Plan(context.Background(), config, agent.Options{Facts: &node.Facts{Hostname: "worker-1", Architecture: "amd64"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range plan.Changes {
		fmt.Println(change.Action, change.Thing)
	}
}
