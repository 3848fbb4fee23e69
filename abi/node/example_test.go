package node_test

import (
	"encoding/json"
	"fmt"

	"github.com/bulkhead/bulkhead/abi/node"
)

// A step appends such an item to its list, and needs a grant to write its place.
func ExampleItem() {
	item, _ := json.Marshal(node.Item("watches", &node.Sysctl{Name: "fs.inotify.max_user_watches", Value: "524288"}))
	goal, err := node.Decode(item)
	fmt.Println(goal.Place(), err)
	// Output: /proc/sys/fs/inotify/max_user_watches <nil>
}

func ExampleDecode() {
	_, err := node.Decode([]byte(`{"apiVersion": "node.bulkhead.dev/v1", "kind": "File", "spec": {"path": "/etc/motd", "mode": "rw"}}`))
	fmt.Println(err)
	// Output:
	// spec.mode is missing or not valid
	// hint: docs/goals.md has its form
}
