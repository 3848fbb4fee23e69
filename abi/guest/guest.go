// Package guest is the Go SDK for plugins. A plugin is a main package that
// calls [Main], built with GOOS=wasip1 GOARCH=wasm. Built natively, the same
// program is an ordinary KRM function that reads JSON.
package guest

import (
	"errors"
	"os"

	"github.com/bulkhead/bulkhead/abi"
)

// Main reads the list from standard input, lets run change it, writes it to
// standard output and exits. An error from run becomes a result. The exit
// status is 1 if any result fails the step.
func Main(run func(*abi.ResourceList) error) {
	tuneCollector()
	os.Exit(serve(os.Stdin, os.Stdout, os.Stderr, decoded(run)))
}

func decoded(run func(*abi.ResourceList) error) func(*abi.ResourceList, *Output) error {
	return func(list *abi.ResourceList, out *Output) error {
		err := run(list)
		out.results = list.Results
		for _, item := range list.Items {
			err = errors.Join(err, out.AddObject(item))
		}
		return err
	}
}
