package engine

import (
	"encoding/json"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// Call is like [guest.Call], but leaves items as JSON, and passes the results on.
func (o *Output) Call(plugin string, items, functionConfig json.RawMessage) (json.RawMessage, error) {
	request, err := json.Marshal(struct {
		Op             string          `json:"op"`
		Plugin         string          `json:"plugin"`
		Items          json.RawMessage `json:"items,omitempty"`
		FunctionConfig json.RawMessage `json:"functionConfig,omitempty"`
	}{"call", plugin, items, functionConfig})
	if err != nil {
		return nil, err
	}
	encoded, err := guest.Request(request)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Items   json.RawMessage
		Results []abi.Result
	}
	err = json.Unmarshal(encoded, &answer)
	o.results = append(o.results, answer.Results...)
	return answer.Items, err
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
