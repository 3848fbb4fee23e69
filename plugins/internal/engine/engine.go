// Package engine is the frame of the built-in plugins. Where the SDK decodes
// every item into maps, it leaves items as JSON, which for large lists is most of
// the difference between a slow plugin and a fast one.
package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// Input is the list that a plugin is given.
type Input struct {
	Items          []json.RawMessage `json:"items"`
	FunctionConfig struct {
		Kind string          `json:"kind"`
		Spec json.RawMessage `json:"spec"`
		Data json.RawMessage `json:"data"`
	} `json:"functionConfig"`
}

// Config decodes the step's config, and refuses unknown keys. known lists the
// keys for the message.
func (in *Input) Config(into any, known string) error {
	config := in.FunctionConfig.Spec
	if in.FunctionConfig.Kind == "ConfigMap" {
		config = in.FunctionConfig.Data
	}
	if config == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("config: %s: want %s, not a value of type %s", mismatch.Field, describe(mismatch), mismatch.Value)
	} else if err != nil {
		return fmt.Errorf("config: %s\nhint: the keys are %s", strings.Replace(err.Error(), "json: unknown field", "unknown key", 1), known)
	}
	return nil
}

func describe(mismatch *json.UnmarshalTypeError) string {
	switch kind := mismatch.Type.Kind().String(); kind {
	case "slice":
		return "an array"
	case "map", "struct":
		return "a table"
	default:
		return "a " + kind
	}
}

// Output collects a plugin's items and results.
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

// AddObject adds an item that holds only what JSON and YAML decode to.
func (o *Output) AddObject(item map[string]any) error {
	return o.Add(func(dst []byte) ([]byte, error) { return appendValue(dst, item), nil })
}

// Main runs a plugin, and exits. If it fails, the items that it added are
// still written: the host masks the values of any Secrets among them.
func Main(render func(*Input, *Output) error) {
	tuneCollector()
	var in Input
	var out Output
	data, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = json.Unmarshal(data, &in)
	}
	if err == nil {
		err = render(&in, &out)
	}
	if err != nil {
		out.Report(abi.Result{Severity: abi.SeverityError, Message: Shown(err.Error())})
	}

	end, status := []byte("]}\n"), 0
	if len(out.results) > 0 {
		results, _ := json.Marshal(out.results) // they hold only strings
		end = slices.Concat([]byte(`],"results":`), results, []byte("}\n"))
	}
	if slices.ContainsFunc(out.results, func(r abi.Result) bool { return r.Severity.Fails() }) {
		status = 1
	}
	for _, part := range [][]byte{[]byte(`{"apiVersion":"` + abi.ListAPIVersion + `","kind":"` + abi.ListKind + `","items":[`), out.items, end} {
		if _, err := os.Stdout.Write(part); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	os.Exit(status)
}

// ErrUnpatched is the failure of a renderer that lacks its engine's patches.
var ErrUnpatched = errors.New("this plugin was built without its engine patches\nhint: build it with `make build`")

// WithoutCredentials removes the user and password from any URL in a message.
func WithoutCredentials(message string) string {
	return regexp.MustCompile(`(https?:/+)[^/\s]+@`).ReplaceAllString(message, "$1")
}
