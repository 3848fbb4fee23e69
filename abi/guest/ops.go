package guest

import (
	"bytes"
	"encoding/json"
	"fmt"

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
	if err == nil {
		remember(remote, answer.Path)
	}
	return answer.Path, err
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

// Request sends the host a JSON object with an "op", and returns the JSON of
// its answer. If the host refuses, the error is an [*abi.Refusal]. Outside the
// sandbox there is no host, and every request is refused as unsupported.
func Request(request []byte) ([]byte, error) {
	answer := exchange(request)
	if !bytes.HasPrefix(answer, []byte(`{"error":`)) {
		return answer, nil
	}
	var refused struct{ Error abi.Refusal }
	if err := json.Unmarshal(answer, &refused); err != nil {
		return nil, fmt.Errorf("cannot read the host's refusal: %w", err)
	}
	return nil, &refused.Error
}

// Call is like the function [Call], but leaves items as JSON, and passes the results on.
func (o *Output) Call(plugin string, items, functionConfig json.RawMessage) (json.RawMessage, error) {
	var answer struct {
		Items   json.RawMessage
		Results []abi.Result
	}
	err := ask(callRequest[json.RawMessage, json.RawMessage]{"call", plugin, items, functionConfig}, &answer)
	o.results = append(o.results, answer.Results...)
	return answer.Items, err
}

type callRequest[Items, Config any] struct {
	Op             string `json:"op"`
	Plugin         string `json:"plugin"`
	Items          Items  `json:"items,omitempty"`
	FunctionConfig Config `json:"functionConfig,omitempty"`
}

// CallWith calls a plugin with a step's config, and decodes its items.
func (o *Output) CallWith(plugin string, items json.RawMessage, config, into any) error {
	functionConfig, err := json.Marshal(abi.Object{"apiVersion": abi.ConfigAPIVersion, "kind": abi.ConfigKind, "spec": config})
	if err != nil {
		return err
	}
	if items, err = o.Call(plugin, items, functionConfig); err != nil {
		return err
	}
	return json.Unmarshal(items, into)
}

// Call runs another plugin on a list's items and functionConfig, and returns its
// items, which are nil if it wrote none, and its results. The plugin is a name, or
// the path of a .wasm file. The step needs a call grant. If the plugin fails, so
// does Call.
func Call(plugin string, list *abi.ResourceList) (*abi.ResourceList, error) {
	answer := &abi.ResourceList{APIVersion: abi.ListAPIVersion, Kind: abi.ListKind}
	err := ask(callRequest[[]abi.Object, abi.Object]{"call", plugin, list.Items, list.FunctionConfig}, answer)
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// LookUp returns live objects: the one that a query names, if it exists, or else all that it lists. What is not the
// set's own needs a lookup grant. Where a command has no cluster, the error is a refusal with [abi.CodeUnavailable].
func LookUp(query abi.Lookup) ([]abi.Object, error) {
	var answer struct{ Items []abi.Object }
	err := ask(struct {
		Op string `json:"op"`
		abi.Lookup
	}{"lookup", query}, &answer)
	return answer.Items, err
}

// StartClock makes [time.Now] give the revision's time, in place of a fixed one.
func StartClock() error { return ask(map[string]string{"op": "clock"}, new(struct{})) }

// ChooseRandom makes crypto/rand read the stream of a name, from its start. A value that has a stream of its own
// stays the same for the set, whatever else the plugin draws.
func ChooseRandom(name string) error {
	return ask(map[string]string{"op": "random", "name": name}, new(struct{}))
}
