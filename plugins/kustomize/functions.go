package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/fn/runtime/runtimeutil"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

// functions runs a kustomization's own generators, transformers and validators.
type functions struct{ out *guest.Output }

// pluginOf returns what the function annotation of a config names.
func pluginOf(dir string, config *kyaml.RNode) (string, error) {
	var spec struct {
		Wasm struct{ Path, Plugin string }
		Exec struct{ Path string }
	}
	what := config.GetKind() + " " + config.GetName()
	if err := yaml.Unmarshal([]byte(config.GetAnnotations()[runtimeutil.FunctionAnnotationKey]), &spec); err != nil {
		return "", fmt.Errorf("%s: %s: %w", what, runtimeutil.FunctionAnnotationKey, err)
	}
	switch path := cmp.Or(spec.Wasm.Path, spec.Exec.Path); {
	case spec.Wasm.Plugin != "" && path == "":
		return spec.Wasm.Plugin, nil
	case spec.Wasm.Plugin == "" && strings.HasSuffix(path, ".wasm"):
		return filepath.Join(dir, path), nil
	}
	return "", fmt.Errorf("%s names no Wasm plugin, and exec and container functions cannot run in the sandbox\n"+
		"hint: build the function with GOOS=wasip1 GOARCH=wasm, and set its %s annotation to `wasm: {path: NAME.wasm}`", what, runtimeutil.FunctionAnnotationKey)
}

func (f functions) run(dir string, config *kyaml.RNode, input io.Reader, output io.Writer) error {
	plugin, err := pluginOf(dir, config)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(input)
	if err != nil {
		return err
	}
	parsed, err := kyaml.Parse(string(text)) // as kustomize reads it: a bare yes is a string
	if err != nil {
		return err
	}
	encoded, err := parsed.MarshalJSON()
	if err != nil {
		return err
	}
	var list struct{ Items, FunctionConfig json.RawMessage }
	if err := json.Unmarshal(encoded, &list); err != nil {
		return err
	}
	items, err := f.out.Call(plugin, list.Items, list.FunctionConfig)
	if err != nil {
		return err
	}
	if items != nil { // or else it only checked them
		if text, err = yaml.Marshal(abi.Object{"apiVersion": abi.ListAPIVersion, "kind": abi.ListKind, "items": items}); err != nil {
			return err
		}
	}
	_, err = output.Write(text)
	return err
}
