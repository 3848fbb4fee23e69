package object

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// YAML returns the object as kustomize would print it.
func (o Object) YAML() ([]byte, error) {
	printed, err := AppendYAML(nil, o.JSON)
	if err != nil {
		return nil, fmt.Errorf("cannot print %s: %w", o.ID(), err)
	}
	return printed, nil
}

// PrintYAML returns objects as a stream of documents. It uses every core.
func PrintYAML(objects []Object) ([]byte, error) {
	documents, failures := make([][]byte, len(objects)), make([]error, len(objects))
	var next atomic.Int64
	var printers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		printers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(documents)); i = next.Add(1) - 1 {
				documents[i], failures[i] = objects[i].YAML()
			}
		})
	}
	printers.Wait()
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
