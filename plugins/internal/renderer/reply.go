package renderer

import (
	"encoding/json"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// Reply adds an item that is no object, but an answer to the plugin that called.
func Reply(out *guest.Output, kind string, spec any) error {
	return out.Add(func(dst []byte) ([]byte, error) {
		encoded, err := json.Marshal(abi.Object{"apiVersion": abi.ConfigAPIVersion, "kind": kind, "metadata": abi.Object{"name": "reply"}, "spec": spec})
		return append(dst, encoded...), err
	})
}
