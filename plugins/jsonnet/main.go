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
	"slices"
	"strings"

	"github.com/google/go-jsonnet"
	"github.com/google/go-jsonnet/ast"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/renderer"
)

// patchedVM is what build/patches adds to the VM.
type patchedVM interface {
	EvaluateToValue(program ast.Node) (any, error)
	ExtValue(name string, value any)
	DeferAround(kind, field string)
}

func main() { guest.MainRaw(render) }

func render(in *guest.Input, out *guest.Output) (err error) {
	r := &rendering{in: in, out: out}
	if err := in.Config(&r.Jsonnet); err != nil {
		return err
	}
	r.entry = entryFile(r.Path)
	if r.mayBeTanka() {
		if r.tanka, err = findTanka(r.entry); err != nil {
			return err
		}
	}
	isStatic := r.tanka != nil && r.tanka.static != nil
	if (r.DestinationOnly || r.ListEnvironments) && (r.tanka == nil || isStatic) {
		if isStatic && r.DestinationOnly {
			r.tanka.static.reportDestination(out)
		}
		return nil
	}

	// Only its result shows that a program is Tanka's. If it has done something by then that Tanka does
	// in another way, it is run again.
	r.dialect = &dialect{tanka: isStatic}
	objects, err := r.evaluate()
	if r.tanka != nil && r.dialect.mattered && (err != nil || r.dialect.tanka) {
		r.dialect = &dialect{tanka: true}
		if again, againErr := r.evaluate(); r.inline {
			objects, err = again, againErr
		}
	}
	switch {
	case r.DestinationOnly && !r.inline && !r.imports.mentions("tanka"): // a program that fails, and is not Tanka's, names no cluster
		return nil
	case err != nil:
		for _, object := range objects { // the host masks the Secrets among them
			err = errors.Join(err, out.AddObject(object.Object))
		}
		return err
	case r.chosen != nil:
		r.chosen.reportDestination(out)
	}
	if r.DestinationOnly {
		return nil
	}
	return r.write(objects)
}

// rendering is one run of the plugin.
type rendering struct {
	configs.Jsonnet
	in      *guest.Input
	out     *guest.Output
	entry   string
	tanka   *tankaProject // nil outside a folder that Tanka would take for a project
	dialect *dialect
	imports *importer

	inline bool         // the result has inline environments
	chosen *environment // whose objects are returned, if any
}

func (r *rendering) mayBeTanka() bool {
	return (r.Tanka == nil || *r.Tanka) && len(r.in.Items) == 0 && !isURL(r.entry)
}

// evaluate returns the objects that it has found, even with an error.
func (r *rendering) evaluate() ([]found, error) {
	vm := jsonnet.MakeVM()
	patched, ok := any(vm).(patchedVM)
	if !ok {
		return nil, renderer.ErrUnpatched
	} else if r.MaxStack < 0 {
		return nil, errors.New("config: maxStack must be above 0")
	}
	vm.MaxStack = cmp.Or(r.MaxStack, vm.MaxStack)
	r.imports = &importer{paths: r.JsonnetPaths, variablePaths: r.JsonnetPathVariable, urls: r.JsonnetURLs, dialect: r.dialect, found: map[string]lookup{}}
	if r.tanka != nil {
		r.imports.tankaPaths = r.tanka.paths()
		vm.ExtCode(environmentVariable, r.tanka.code())
	}
	if r.mayBeTanka() {
		patched.DeferAround(environmentKind, "data")
	}
	vm.Importer(r.imports)
	for _, function := range slices.Concat(renderers{r.out, r.dialect}.functions(), r.dialect.functions(), nativeFunctions) {
		vm.NativeFunction(function)
	}

	items, err := readItems(r.in.Items)
	if err != nil {
		return nil, err
	}
	if !setsItems(r.Variables) {
		patched.ExtValue(itemsVariable, items)
	} else if len(items) > 0 {
		return nil, fmt.Errorf("config: the external variable %q would hide the incoming items\nhint: give it another name", itemsVariable)
	}
	bindVariables(vm, r.Variables)

	program, err := load(vm, r.entry, r.Inject)
	if err != nil {
		return nil, explain(vm, err)
	}
	value, err := patched.EvaluateToValue(program)
	if err != nil {
		return nil, explain(vm, err)
	}
	objects, err := r.objectsOf(value)
	if failure, ok := errors.AsType[evaluationError](err); ok {
		return objects, explain(vm, failure.error)
	} else if err != nil {
		return objects, fmt.Errorf("%s: %w", r.entry, err)
	}
	return objects, nil
}

// objectsOf returns the objects in a program's value, or in the environment that it is.
func (r *rendering) objectsOf(value any) ([]found, error) {
	c := collector{findsEnvironments: r.mayBeTanka(), inProject: r.tanka != nil}
	err := c.flatten(value, "$")
	if r.inline = len(c.environments) > 0; r.inline {
		r.dialect.tanka = true
	}
	switch {
	case err != nil:
		return c.objects, err
	case r.inline && r.tanka == nil:
		return nil, errors.New("it is a Tanka environment, and no folder above it in the project has a jsonnetfile.json\nhint: name that folder with --root")
	case r.inline && r.tanka.static != nil:
		return nil, errors.New("it has both a spec.json and an inline environment\nhint: remove one")
	case r.inline && len(c.objects) > 0:
		return nil, errors.New("it has objects beside its environments, which Tanka would drop\nhint: move them into an environment's data, or hide them with ::")
	case r.ListEnvironments:
		return stubsOf(c.environments), nil
	case r.inline:
		if r.chosen, c.objects, err = r.tanka.choose(c.environments, r.Environment, !r.DestinationOnly); err != nil {
			return c.objects, err
		}
	case r.Environment != "":
		return nil, errors.New("it has no inline Tanka environments to choose among")
	case r.tanka != nil && r.tanka.static != nil:
		r.chosen = r.tanka.static
	default:
		return c.objects, nil
	}
	return c.objects, r.chosen.finish(c.objects)
}

// write returns the objects to the host. Equal copies are one. Each of several that differ
// names its field as its source, for the host's error.
func (r *rendering) write(objects []found) (err error) {
	file := r.entry
	if !isURL(file) {
		if file, err = filepath.Abs(file); err != nil {
			return err
		}
	}
	objects, differing := withoutCopies(objects)
	for _, o := range objects {
		source := guest.SourceName(file)
		if differing[identityOf(o.Object)] {
			if source += " at " + o.path; len(o.Annotations()) == 0 {
				o.Set(map[string]any{abi.PathAnnotation: source}, "metadata", "annotations")
			}
		}
		guest.SetSource(o.Object, source)
		if err := r.out.AddObject(o.Object); err != nil {
			return err
		}
	}
	return nil
}

func setsItems(v configs.Variables) bool {
	_, isString := v.ExtStr[itemsVariable]
	_, isCode := v.ExtCode[itemsVariable]
	return isString || isCode || v.ExtVars[itemsVariable] != nil
}

// bindVariables sets the variables. Of one name, a typed value wins over code, and code
// over a string.
func bindVariables(vm *jsonnet.VM, v configs.Variables) {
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
	if strings.HasPrefix(message, "max stack frames exceeded") {
		hint, hinted = "if the recursion ends, allow more with --max-stack, or with maxStack in the step's config", true
	}
	if hinted {
		trace += "\nhint: " + hint
	}
	return errors.New(place + strings.TrimRight(message, "\n") + trace)
}
