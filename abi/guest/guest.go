// Package guest is the Go SDK for plugins. A plugin is a main package that
// calls [Main], built with GOOS=wasip1 GOARCH=wasm. Built natively, the same
// program is an ordinary KRM function that reads JSON.
package guest

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
)

// Main reads the list from standard input, lets run change it, writes it to
// standard output and exits. An error from run becomes a result. The exit
// status is 1 if any result fails the step.
func Main(run func(*abi.ResourceList) error) {
	os.Exit(serve(os.Stdin, os.Stdout, os.Stderr, run))
}

func serve(stdin io.Reader, stdout, stderr io.Writer, run func(*abi.ResourceList) error) int {
	var list abi.ResourceList
	decoder := json.NewDecoder(stdin)
	decoder.UseNumber()
	if err := decoder.Decode(&list); err != nil {
		fmt.Fprintln(stderr, "standard input is not a ResourceList in JSON:", err)
		return 1
	}

	if err := run(&list); err != nil {
		list.Errorf(nil, "", "%v", err)
	}

	list.APIVersion, list.Kind, list.FunctionConfig = abi.ListAPIVersion, abi.ListKind, nil
	if list.Items == nil {
		list.Items = []abi.Object{} // "none", where null would mean "absent"
	}
	encoder := json.NewEncoder(stdout)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(list); err != nil {
		fmt.Fprintln(stderr, "cannot write the ResourceList:", err)
		return 1
	}
	if slices.ContainsFunc(list.Results, func(r abi.Result) bool { return r.Severity.Fails() }) {
		return 1
	}
	return 0
}
