// The jsonnet plugin is go-jsonnet, as Wasm. Its config has the field names of
// jsonnet-controller's resource.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

type config struct {
	Path         string    `json:"path"`
	JsonnetPaths []string  `json:"jsonnetPaths"`
	JsonnetURLs  []string  `json:"jsonnetURLs"`
	Variables    variables `json:"variables"`
	Inject       string    `json:"inject"`
	Tanka        *bool     `json:"tanka"`
	Environment  string    `json:"environment"`
	// DestinationOnly asks for no objects, but only for the cluster that they are for.
	DestinationOnly bool `json:"destinationOnly"`
}

type variables struct {
	ExtStr  map[string]string          `json:"extStr"`
	ExtCode map[string]string          `json:"extCode"`
	ExtVars map[string]json.RawMessage `json:"extVars"`
	TLAStr  map[string]string          `json:"tlaStr"`
	TLACode map[string]string          `json:"tlaCode"`
	TLAVars map[string]json.RawMessage `json:"tlaVars"`
}

// patchedVM is what build/patches adds to the VM.
type patchedVM interface {
	EvaluateToValue(program ast.Node) (any, error)
	ExtValue(name string, value any)
}

func main() { guest.MainRaw(render) }

func render(in *guest.Input, out *guest.Output) (err error) {
	var c config
	if err := in.Config(&c); err != nil {
		return err
	}
	vm := jsonnet.MakeVM()
	patched, ok := any(vm).(patchedVM)
	if !ok {
		return renderer.ErrUnpatched
	}
	entry := entryFile(c.Path)
	var tanka *tankaProject
	if (c.Tanka == nil || *c.Tanka) && len(in.Items) == 0 && !isURL(entry) {
		if tanka, err = findTanka(entry); err != nil {
			return err
		}
	}
	if c.DestinationOnly && (tanka == nil || tanka.static != nil) {
		if tanka != nil {
			tanka.static.reportDestination(out)
		}
		return nil
	}
	if tanka != nil {
		c.JsonnetPaths = append(c.JsonnetPaths, tanka.paths()...)
		vm.ExtCode(environmentVariable, tanka.code())
	}
	imports := newImporter(c.JsonnetPaths, c.JsonnetURLs)
	vm.Importer(imports)
	defer func() { // a program that fails, and that is no inline environment, names no cluster
		if c.DestinationOnly && err != nil && !imports.mentions("tanka") {
			err = nil
		}
	}()
	for _, function := range append(renderers{out}.functions(), nativeFunctions...) {
		vm.NativeFunction(function)
	}

	items, err := readItems(in.Items)
	if err != nil {
		return err
	}
	if !c.Variables.setsItems() {
		patched.ExtValue(itemsVariable, items)
	} else if len(in.Items) > 0 {
		return fmt.Errorf("config: the external variable %q would hide the incoming items\nhint: give it another name", itemsVariable)
	}
	c.Variables.bind(vm)

	program, err := load(vm, entry, c.Inject)
	if err != nil {
		return explain(vm, err)
	}
	value, err := patched.EvaluateToValue(program)
	if err != nil {
		return explain(vm, err)
	}

	source := entry
	if !isURL(entry) {
		if source, err = filepath.Abs(entry); err != nil {
			return err
		}
	}
	objects, err := objectsOf(value, tanka, c.Environment, out)
	if err != nil {
		return fmt.Errorf("%s: %w", entry, err)
	}
	if c.DestinationOnly {
		return nil
	}
	source = guest.SourceName(source)
	for _, object := range objects {
		guest.SetSource(object, source)
		if err := out.AddObject(object); err != nil {
			return err
		}
	}
	return nil
}

// objectsOf returns the objects in a program's value, or in the environment that it is.
func objectsOf(value any, tanka *tankaProject, name string, out *guest.Output) (objects []abi.Object, err error) {
	var c collector
	var e *environment
	if err = c.flatten(value, "$"); err != nil {
		for _, object := range c.objects { // the host masks the Secrets among them
			err = errors.Join(err, out.AddObject(object))
		}
	} else if objects = c.objects; tanka != nil {
		e, objects, err = tanka.choose(objects, name)
	}
	switch {
	case err != nil:
		return nil, err
	case name != "" && (e == nil || e == tanka.static):
		return nil, errors.New("it has no inline Tanka environments to choose among")
	case e == nil:
		return objects, nil
	}
	e.reportDestination(out)
	return objects, e.finish(objects)
}

func (v variables) setsItems() bool {
	_, isString := v.ExtStr[itemsVariable]
	_, isCode := v.ExtCode[itemsVariable]
	return isString || isCode || v.ExtVars[itemsVariable] != nil
}

// bind sets the variables. Of one name, a typed value wins over code, and code
// over a string.
func (v variables) bind(vm *jsonnet.VM) {
	bind := func(texts, code map[string]string, typed map[string]json.RawMessage, setText, setCode func(name, value string)) {
		for name, value := range texts {
			setText(name, value)
		}
		for name, value := range code {
			setCode(name, value)
		}
		for name, value := range typed {
			setCode(name, string(value)) // JSON is jsonnet, and a string in it is never evaluated
		}
	}
	bind(v.ExtStr, v.ExtCode, v.ExtVars, vm.ExtVar, vm.ExtCode)
	bind(v.TLAStr, v.TLACode, v.TLAVars, vm.TLAVar, vm.TLACode)
}

// entryFile returns the file that a path means: a folder means its main.jsonnet.
func entryFile(path string) string {
	if isURL(path) && strings.HasSuffix(path, "/") {
		return path + "main.jsonnet"
	}
	if info, err := os.Stat(cmp.Or(path, ".")); err == nil && info.IsDir() {
		return filepath.Join(path, "main.jsonnet")
	}
	return path
}

// load returns the program. The injected text follows the file's value with no
// operator between, so that an object extends it and ".field" selects from it.
func load(vm *jsonnet.VM, entry, inject string) (ast.Node, error) {
	quoted := string(guest.AppendString(nil, entry))
	expression := "(import " + quoted + ")"
	name, _, _ := strings.Cut(entry, "?")
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".yaml" || extension == ".yml":
		expression = "(std.native('parseYaml')(importstr " + quoted + "))"
	case extension == ".json":
		expression = "(std.native('parseJson')(importstr " + quoted + "))"
	case inject == "":
		program, _, err := vm.ImportAST("", entry)
		return program, err
	}
	if _, _, err := vm.ImportData("", entry); err != nil {
		return nil, err
	}
	return jsonnet.SnippetToAST("<inject>", expression+" "+inject)
}

// explain puts the place first, and keeps jsonnet's message and its trace.
func explain(vm *jsonnet.VM, err error) error {
	failure, ok := errors.AsType[jsonnet.RuntimeError](err)
	if !ok {
		if _, static := err.(interface{ Loc() ast.LocationRange }); static {
			return errors.New(strings.TrimSpace(vm.ErrorFormatter.Format(err)))
		}
		return err
	}
	place := ""
	for _, frame := range failure.StackTrace {
		if frame.Loc.IsSet() && frame.Loc.File != nil && frame.Loc.File.DiagnosticFileName != "<std>" {
			place = fmt.Sprintf("%s:%d: ", frame.Loc.File.DiagnosticFileName, frame.Loc.Begin.Line)
		}
	}
	message, hint, hinted := strings.Cut(failure.Msg, "\nhint: ")
	trace := strings.TrimRight(strings.TrimPrefix(vm.ErrorFormatter.Format(err), failure.Error()), "\t\n")
	if strings.HasPrefix(message, "Undefined external variable") {
		hint, hinted = "set it with -V NAME=VALUE, or under variables in the step's config", true
	}
	if hinted {
		trace += "\nhint: " + hint
	}
	return errors.New(place + strings.TrimRight(message, "\n") + trace)
}
