package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/tetratelabs/wazero/api"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

const maxRequest = 16 << 20

// offerRequests provides the imports through which a plugin asks for an op.
func (w *worker) offerRequests(ctx context.Context) error {
	outOfRange := errors.New("the pointer is outside the module's memory") // a panic traps the plugin
	request := func(_ context.Context, plugin api.Module, stack []uint64) {
		text, ok := plugin.Memory().Read(api.DecodeU32(stack[0]), api.DecodeU32(stack[1]))
		if !ok {
			panic(outOfRange)
		}
		w.answer = w.request(text)
		stack[0] = api.EncodeU32(uint32(len(w.answer)))
	}
	response := func(_ context.Context, plugin api.Module, stack []uint64) {
		if !plugin.Memory().Write(api.DecodeU32(stack[0]), w.answer) {
			panic(outOfRange)
		}
		w.answer = nil
	}
	const i32 = api.ValueTypeI32
	_, err := w.runtime.NewHostModuleBuilder(abi.ImportModule).
		NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(request), []api.ValueType{i32, i32}, []api.ValueType{i32}).Export("request").
		NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(response), []api.ValueType{i32}, nil).Export("response").
		Instantiate(ctx)
	return err
}

// request answers here an op that is a pure function of its request: there is
// nothing to record, and its input stays in the process that can be killed.
// It also sets the instance's randomness and its clock. Every other op is the host's.
func (w *worker) request(text []byte) []byte {
	if len(text) > maxRequest {
		return wire.Refuse(abi.CodeLimit, fmt.Sprintf("the request is larger than the limit of %d MiB", maxRequest>>20))
	}
	var request struct {
		Op    string   `json:"op"`
		Texts []string `json:"texts"`
		As    string   `json:"as"`
		Name  string   `json:"name"`
	}
	if err := json.Unmarshal(text, &request); err != nil || request.Op == "" {
		return wire.Refuse(abi.CodeInvalid, `a request is a JSON object with an "op"`)
	}
	switch {
	case request.Op != "random" && request.Op != "clock":
	case w.random == nil:
		return []byte("{}")
	case request.Op == "random":
		w.random.choose(request.Name)
		return []byte("{}")
	default:
		w.now = w.ask(wire.Query{Op: wire.OpTime}).Size
		return []byte("{}")
	}
	if request.Op == "yaml" {
		defer w.guardHeap()()
	}
	if request.Op == "yaml" && request.As == "check" {
		return checkYAML(request.Texts)
	} else if request.Op == "yaml" && (request.As == "json" || request.As == "krm") {
		return yamlAsJSON(request.Texts, request.As == "krm")
	} else if request.Op == "yaml" && request.As == "yaml" {
		return jsonAsYAML(request.Texts)
	} else if request.Op == "yaml" {
		return yamlAsNodes(request.Texts)
	}
	return w.ask(wire.Query{Op: wire.OpRequest, Arg: string(text)}).Data
}
