package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
)

var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

func runStarlark(c *call) (err error) {
	var config configs.Starlark
	if err := c.decode(&config, func(data map[string]string) error { config.Source = data["source"]; return nil }, "StarlarkRun"); err != nil {
		return err
	}
	name, script := "script", []byte(config.Source)
	switch {
	case c.isStepConfig() && config.Path != "" && config.Source != "":
		return errors.New("config: source and path cannot both be set")
	case c.isStepConfig() && config.Path != "":
		if name, script, err = readScript(config.Path); err != nil {
			return err
		}
	case config.Source == "":
		return errors.New("its config has no source")
	}
	// A script finds its params in one place, wherever it is run.
	if params := member(c.config.YNode(), "spec", "params"); c.isStepConfig() && params != nil {
		*create(c.config.YNode(), "params") = *params
	}
	list := &yaml.Node{Kind: yaml.MappingNode}
	setText(list, abi.ListAPIVersion, "apiVersion")
	setText(list, abi.ListKind, "kind")
	*create(list, "functionConfig") = *c.config.YNode()
	*create(list, "results") = yaml.Node{Kind: yaml.SequenceNode}
	items := create(list, "items")
	items.Kind = yaml.SequenceNode
	for _, item := range c.items {
		items.Content = append(items.Content, item.YNode())
	}
	value, err := toStarlark(list)
	if err != nil {
		return err
	}
	ctx := starlarkstruct.FromStringDict(starlarkstruct.Default, starlark.StringDict{"resource_list": value, "environment": new(starlark.Dict)})
	loader := &loader{globals: starlark.StringDict{"ctx": ctx}, loaded: map[string]starlark.StringDict{}}
	if _, err := loader.run(name, script); err != nil {
		return explainStarlark(err)
	}
	return c.takeList(value)
}

func readScript(path string) (name string, script []byte, err error) {
	if path, err = filepath.Abs(path); err == nil {
		script, err = os.ReadFile(path)
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot read %s: %w", guest.SourceName(path), errors.Unwrap(err))
	}
	return guest.SourceName(path), []byte(strings.TrimPrefix(string(script), "\ufeff")), nil
}

// takeList reads back the items. Results are read only from a step's script, since kpt's function drops them.
func (c *call) takeList(value starlark.Value) error {
	list, err := fromStarlark(value, 0)
	if err != nil {
		return fmt.Errorf("ctx.resource_list: %w", err)
	} else if items := member(list, "items"); items == nil || items.Kind != yaml.SequenceNode {
		return errors.New(`ctx.resource_list["items"] must be a list`)
	}
	c.items = nil
	for _, item := range elementsAt(list, "items") {
		c.items = append(c.items, yaml.NewRNode(item))
	}
	for _, node := range elementsAt(list, "results") {
		var result abi.Result
		encoded, err := yaml.NewRNode(node).MarshalJSON()
		if err = cmp.Or(err, json.Unmarshal(encoded, &result)); c.isStepConfig() && err != nil {
			return fmt.Errorf(`ctx.resource_list["results"]: %w`, err)
		} else if c.isStepConfig() {
			c.results = append(c.results, result)
		}
	}
	return nil
}

// explainStarlark puts the innermost line first, and then those that called it.
func explainStarlark(err error) error {
	failure, ok := errors.AsType[*starlark.EvalError](err)
	if !ok {
		return err
	}
	message := ""
	for i := range failure.CallStack {
		if frame := failure.CallStack.At(i); frame.Pos.Line == 0 {
			continue
		} else if message == "" {
			message = fmt.Sprintf("%s:%d: %s", frame.Pos.Filename(), frame.Pos.Line, failure.Msg)
		} else if i < 12 {
			message += fmt.Sprintf("\n\tcalled from %s:%d", frame.Pos.Filename(), frame.Pos.Line)
		}
	}
	return errors.New(cmp.Or(message, failure.Msg))
}

// loader runs a script, and what it loads: a library, or a file beside it.
type loader struct {
	globals starlark.StringDict
	loaded  map[string]starlark.StringDict // nil while a file is running
}

func (l *loader) run(name string, script []byte) (starlark.StringDict, error) {
	thread := &starlark.Thread{Name: name, Print: func(_ *starlark.Thread, message string) { fmt.Fprintln(os.Stderr, message) }}
	thread.Load = func(_ *starlark.Thread, module string) (starlark.StringDict, error) {
		if library := libraries()[module]; library != nil {
			return starlark.StringDict{library.Name: library}, nil
		} else if defined := lacking[module]; defined != "" {
			return starlark.StringDict{defined: absent{starlark.None, module}}, nil
		}
		path := module
		if name != "script" {
			path = filepath.Join(abi.SourceDir, filepath.Dir(name), module)
		}
		file, script, err := readScript(path)
		if members, known := l.loaded[file]; err != nil {
			return nil, fmt.Errorf("it is not a built-in library, and %w", err)
		} else if known && members == nil {
			return nil, errors.New("the files load each other")
		} else if !known {
			l.loaded[file] = nil
			if l.loaded[file], err = l.run(file, script); err != nil {
				return nil, explainStarlark(err)
			}
		}
		return l.loaded[file], nil
	}
	return starlark.ExecFileOptions(dialect, thread, name, script, l.globals)
}

func toStarlark(node *yaml.Node) (starlark.Value, error) {
	children := make([]starlark.Value, len(node.Content))
	for i, child := range node.Content {
		var err error
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			children[i] = starlark.String(child.Value)
		} else if children[i], err = toStarlark(child); err != nil {
			return nil, err
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		return toStarlark(node.Alias)
	case yaml.SequenceNode:
		return starlark.NewList(children), nil
	case yaml.MappingNode:
		dict := starlark.NewDict(len(children) / 2)
		for i := 0; i < len(children); i += 2 {
			_ = dict.SetKey(children[i], children[i+1]) // the key is a string
		}
		return dict, nil
	}
	var decoded any
	if node.ShortTag() == yaml.NodeTagString || node.ShortTag() == "!!timestamp" {
		return starlark.String(node.Value), nil
	} else if exact, ok := new(big.Int).SetString(node.Value, 0); ok {
		return starlark.MakeBigInt(exact), nil
	} else if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	switch decoded := decoded.(type) {
	case bool:
		return starlark.Bool(decoded), nil
	case float64:
		return starlark.Float(decoded), nil
	case string:
		return starlark.String(decoded), nil
	}
	return starlark.None, nil
}

func fromStarlark(value starlark.Value, depth int) (*yaml.Node, error) {
	const deepest = 500
	node := &yaml.Node{Kind: yaml.SequenceNode}
	var children []starlark.Value
	switch value := value.(type) {
	case starlark.NoneType, starlark.Bool, starlark.Int, starlark.Float:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strings.Replace(strings.ToLower(value.String()), "none", "null", 1)}, nil
	case starlark.String:
		return textNode(string(value)), nil
	case *starlark.Dict:
		node.Kind = yaml.MappingNode
		for _, pair := range value.Items() {
			children = append(children, pair...)
		}
	case starlark.Sequence:
		children = slices.Collect(starlark.Elements(value))
	default:
		return nil, fmt.Errorf("a %s cannot be in an object", value.Type())
	}
	if depth == deepest {
		return nil, fmt.Errorf("it nests deeper than %d, as a value that holds itself does", deepest)
	}
	for _, child := range children {
		converted, err := fromStarlark(child, depth+1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, converted)
	}
	return node, nil
}
