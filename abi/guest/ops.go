package guest

import (
	"bytes"
	"encoding/json"

	"github.com/bulkhead/bulkhead/abi"
)

// Fetch asks the host for something remote, and returns where it can be read: a
// file or a folder under [abi.RemoteDir]. The step needs a fetch grant, and the
// project a pin.
func Fetch(remote abi.Remote) (path string, err error) {
	var answer struct{ Path string }
	err = ask(struct {
		Op string `json:"op"`
		abi.Remote
	}{"fetch", remote}, &answer)
	return answer.Path, err
}

// Call runs another plugin on a list's items and functionConfig, and returns its
// items, which are nil if it wrote none, and its results. The plugin is a name, or
// the path of a .wasm file. The step needs a call grant. If the plugin fails, so
// does Call.
func Call(plugin string, list *abi.ResourceList) (*abi.ResourceList, error) {
	answer := &abi.ResourceList{APIVersion: abi.ListAPIVersion, Kind: abi.ListKind}
	err := ask(struct {
		Op             string       `json:"op"`
		Plugin         string       `json:"plugin"`
		Items          []abi.Object `json:"items,omitempty"`
		FunctionConfig abi.Object   `json:"functionConfig,omitempty"`
	}{"call", plugin, list.Items, list.FunctionConfig}, answer)
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// Fact decodes a fact, such as [abi.FactClusterName], into a pointer. The step
// needs a facts grant.
func Fact(name string, into any) error {
	return ask(map[string]string{"op": "facts", "name": name}, &struct{ Value any }{into})
}

func ask(request, answer any) error {
	encoded, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if encoded, err = Request(encoded); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	return decoder.Decode(answer)
}
