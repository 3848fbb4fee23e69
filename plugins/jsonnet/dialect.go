package main

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/google/go-jsonnet"
	yamlv3 "go.yaml.in/yaml/v3"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
)

// dialect chooses between Tanka's behavior and jsonnet's or kubecfg's, where they differ.
type dialect struct {
	tanka    bool
	mattered bool // something was done that Tanka does in another way
}

func (d *dialect) functions() []*jsonnet.NativeFunction {
	return []*jsonnet.NativeFunction{native("parseYaml", "yaml:string", func(a args) (any, error) { return d.parseYAML(withoutMark(a.text(0))) })}
}

// parseYAML returns an array of documents, read as Tanka does, or else as kubectl does.
func (d *dialect) parseYAML(text string) ([]any, error) {
	decode := k8syaml.NewYAMLToJSONDecoder(strings.NewReader(text)).Decode
	if d.mattered = d.mattered || !d.tanka; d.tanka {
		decoder := yamlv3.NewDecoder(strings.NewReader(text))
		decode = func(into any) error {
			var document any
			if err := decoder.Decode(&document); err != nil {
				return err
			}
			encoded, err := json.Marshal(document)
			if err != nil {
				return err
			}
			return json.Unmarshal(encoded, into)
		}
	}
	for documents := []any{}; ; {
		var document any
		if err := decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}
