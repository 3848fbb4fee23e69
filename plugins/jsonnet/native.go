package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"
	"github.com/santhosh-tekuri/jsonschema/v6"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// nativeFunctions are the native functions of jsonnet-controller, kubecfg and Tanka. Each is
// given with its parameters, and the type of any that needs one.
var nativeFunctions = []*jsonnet.NativeFunction{
	native("parseJson", "json:string", func(a args) (any, error) { return parseJSON(withoutMark(a.text(0))) }),
	native("escapeStringRegex", "str:string", func(a args) (any, error) { return regexp.QuoteMeta(a.text(0)), nil }),
	native("regexMatch", "regex:string string:string", func(a args) (any, error) { return regexp.MatchString(a.text(0), a.text(1)) }),
	native("regexSubst", "regex:string src:string repl:string", regexSubst),
	native("manifestJson", "json indent:number", manifestJSON),
	native("manifestYaml", "json", func(a args) (any, error) { return asText(yaml.Marshal(a[0])) }),
	native("manifestJsonFromJson", "json:string indent:number", func(a args) (any, error) { return indentJSON([]byte(a.text(0)), a[1]) }),
	native("manifestYamlFromJson", "json:string", manifestYAMLFromJSON),
	native("sha256", "str:string", func(a args) (any, error) { return fmt.Sprintf("%x", sha256.Sum256([]byte(a.text(0)))), nil }),
	native("validateJSONSchema", "obj schema", validateJSONSchema),
	native("resolveImage", "image:string", resolveImage),
}

type args []any

func (a args) text(i int) string { return a[i].(string) }

func native(name, parameters string, call func(args) (any, error)) *jsonnet.NativeFunction {
	function := &jsonnet.NativeFunction{Name: name}
	var types []string
	for parameter := range strings.FieldsSeq(parameters) {
		parameter, wanted, _ := strings.Cut(parameter, ":")
		function.Params, types = append(function.Params, ast.Identifier(parameter)), append(types, wanted)
	}
	function.Func = func(values []any) (any, error) {
		for i, value := range values {
			_, isString := value.(string)
			_, isNumber := value.(float64)
			if types[i] == "string" && !isString || types[i] == "number" && !isNumber {
				return nil, fmt.Errorf("%s: %s must be a %s", name, function.Params[i], types[i])
			}
		}
		result, err := call(values)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return result, nil
	}
	return function
}

func asText(data []byte, err error) (any, error) { return string(data), err }

func withoutMark(text string) string { return strings.TrimPrefix(text, "\ufeff") }

func parseJSON(text string) (value any, err error) {
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}

func regexSubst(a args) (any, error) {
	regex, err := regexp.Compile(a.text(0))
	if err != nil {
		return nil, err
	}
	return regex.ReplaceAllString(a.text(1), a.text(2)), nil
}

func manifestJSON(a args) (any, error) {
	compact, err := json.Marshal(a[0])
	if err != nil {
		return nil, err
	}
	return indentJSON(compact, a[1])
}

func indentJSON(data []byte, indent any) (any, error) {
	width := indent.(float64)
	if width < 0 || width > 1000 {
		return nil, errors.New("indent must be from 0 to 1000")
	}
	var indented bytes.Buffer
	err := json.Indent(&indented, bytes.TrimSpace(data), "", strings.Repeat(" ", int(width)))
	return indented.String() + "\n", err
}

// manifestYAMLFromJSON is Tanka's, which indents by four.
func manifestYAMLFromJSON(a args) (any, error) {
	value, err := parseJSON(a.text(0))
	if err != nil {
		return nil, err
	}
	return asText(yamlv3.Marshal(value))
}

func validateJSONSchema(a args) (any, error) {
	const name = "urn:schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no $ref leaves the schema
	if err := compiler.AddResource(name, a[1]); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(name)
	if err != nil {
		return nil, err
	}
	return true, schema.Validate(a[0])
}

// resolveImage is kubecfg's with its default resolver, which asks no registry and writes the name in full.
func resolveImage(a args) (any, error) {
	reference, err := name.ParseReference(a.text(0))
	if err != nil {
		return nil, err
	}
	if rest, ok := strings.CutPrefix(reference.Name(), name.DefaultRegistry+"/"); ok {
		return "docker.io/" + rest, nil
	}
	return reference.Name(), nil
}
