package guest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
)

// Input is the list that [MainRaw] gives a plugin. Its items are still JSON.
type Input struct {
	Items          []json.RawMessage `json:"items"`
	FunctionConfig struct {
		Kind string          `json:"kind"`
		Spec json.RawMessage `json:"spec"`
		Data json.RawMessage `json:"data"`
	} `json:"functionConfig"`
}

// Config decodes the step's config, as [abi.ResourceList.Config] does.
func (in *Input) Config(into any) error {
	given := in.FunctionConfig
	return (&abi.ResourceList{FunctionConfig: abi.Object{"kind": given.Kind, "spec": given.Spec, "data": given.Data}}).Config(into)
}

// Output collects, for [MainRaw], a plugin's items and results.
type Output struct {
	items   []byte
	results []abi.Result
}

// Report adds a result.
func (o *Output) Report(result abi.Result) { o.results = append(o.results, result) }

// Add adds the item whose JSON write appends.
func (o *Output) Add(write func(dst []byte) ([]byte, error)) error {
	dst := o.items
	if len(dst) > 0 {
		dst = append(dst, ',')
	}
	dst, err := write(dst)
	if err == nil {
		o.items = dst
	}
	return err
}

// AddObject adds an item. That is fastest if it holds only what JSON and YAML decode to.
func (o *Output) AddObject(item abi.Object) error {
	return o.Add(func(dst []byte) ([]byte, error) { return appendValue(dst, map[string]any(item)) })
}

// MainRaw is like [Main], for a plugin with large lists. It does not decode the items into maps, which
// takes most of such a plugin's time. No item is returned unless run adds it.
//
// If run fails, the items that it added are still written: the host masks the values of any Secrets among them.
func MainRaw(run func(*Input, *Output) error) {
	tuneCollector()
	os.Exit(serve(os.Stdin, os.Stdout, os.Stderr, run))
}

// serve decodes the input, lets run fill in the output, and returns the exit status.
func serve[List any](stdin io.Reader, stdout, stderr io.Writer, run func(*List, *Output) error) int {
	var in List
	var out Output
	input := bufio.NewReader(stdin)
	decoder := json.NewDecoder(input)
	if start, _ := input.Peek(1); len(start) > 0 && start[0] >= 'a' && start[0] <= 'z' { // a step has chosen YAML
		decoder = json.NewDecoder(asJSON(input))
	}
	decoder.UseNumber()
	if err := decoder.Decode(&in); err != nil {
		fmt.Fprintln(stderr, "standard input is not a ResourceList in JSON:", err)
		return 1
	}
	if err := run(&in, &out); err != nil {
		out.Report(abi.Result{Severity: abi.SeverityError, Message: WithURLs(err.Error())})
	}
	end := []byte("]")
	if len(out.results) > 0 {
		end, _ = appendValue([]byte(`],"results":`), out.results) // they hold only strings
	}
	for _, part := range [][]byte{[]byte(`{"apiVersion":"` + abi.ListAPIVersion + `","kind":"` + abi.ListKind + `","items":[`), out.items, end, []byte("}\n")} {
		if _, err := stdout.Write(part); err != nil {
			fmt.Fprintln(stderr, "cannot write the ResourceList:", err)
			return 1
		}
	}
	if slices.ContainsFunc(out.results, func(r abi.Result) bool { return r.Severity.Fails() }) {
		return 1
	}
	return 0
}

// asJSON has the host convert YAML. If that fails, so does decoding the result.
func asJSON(input io.Reader) io.Reader {
	text, _ := io.ReadAll(input)
	answer, _ := Request(append(AppendString([]byte(`{"op":"yaml","as":"krm","texts":[`), string(text)), "]}"...))
	return bytes.NewReader(bytes.TrimPrefix(answer, []byte(`{"values":[`)))
}

// ballast is never touched, so it takes addresses and no memory. The collector
// counts it, and so runs rarely while the real heap is small. In Wasm it shares
// the plugin's one thread, and would otherwise take a third of a render.
var ballast []byte //nolint:unused // holding it is its use

func tuneCollector() {
	const most = 64 << 20
	ballast = make([]byte, min(debug.SetMemoryLimit(-1)/16, most))
}
