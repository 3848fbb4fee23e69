package author

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/command"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/linediff"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// The files of a test case, which is a folder under testdata.
const (
	inputFile    = "input.yaml"
	configFile   = "config.yaml"
	settingsFile = "step.json"
	logFile      = "log.txt"       // of a trace; a test does not read it
	objectsFile  = "expected.yaml" // the list after the step, if it succeeds
	messagesFile = "expected.txt"  // its findings, or its error
)

// Verdict is the outcome of one test case.
type Verdict struct {
	Case    string
	Diff    string // empty if the case gave what was expected
	Updated bool
	Log     string
}

// Test runs each case of the plugin in dir, in the sandbox. With update, what a
// case gives becomes what is expected of it.
func Test(ctx context.Context, dir string, p *plugin.Plugin, update bool, notify func(string)) ([]Verdict, error) {
	cases := filepath.Join(dir, "testdata")
	entries, err := os.ReadDir(cases)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var runtime render.Runtime
	defer runtime.Close()
	var verdicts []Verdict
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		verdict, err := runCase(ctx, &runtime, filepath.Join(cases, entry.Name()), p, update, notify)
		if err != nil {
			return verdicts, fmt.Errorf("case %s: %w", entry.Name(), err)
		}
		verdicts = append(verdicts, verdict)
	}
	if len(verdicts) == 0 {
		return nil, problem.New("there are no test cases").Hint("make a folder under %s, with %s and %s, and run with --update", cases, inputFile, configFile)
	}
	return verdicts, nil
}

func runCase(ctx context.Context, runtime *render.Runtime, dir string, p *plugin.Plugin, update bool, notify func(string)) (verdict Verdict, err error) {
	verdict.Case = filepath.Base(dir)
	project, err := files.Open(dir, nil)
	if err != nil {
		return verdict, err
	}
	s := &source.Source{Files: project, Target: source.Target{Dir: abi.SourceDir}, Catalog: plugin.Beside(project, abi.SourceDir), Arguments: []string{dir}}
	defer s.Close()
	request, err := command.Options{Facts: render.Facts{Seed: render.FixedSeed}, NoCache: true, Notify: notify}.Request(ctx, s)
	if err != nil {
		return verdict, err
	}
	// The case's folder is the project, and the plugin may read all of it. What it asks to fetch comes
	// from the case's own pins, and never from the network.
	step := manifest.Step{
		Use: p.Module.Name, Role: cmp.Or(p.Descriptor.Role, abi.RoleTransform),
		Read: []string{"."}, Fetch: p.Descriptor.Grants.Fetch, Call: p.Descriptor.Grants.Call,
	}
	if request.Input, step.FunctionConfig, err = readCase(dir); err != nil {
		return verdict, err
	} else if written, err := os.ReadFile(filepath.Join(dir, settingsFile)); err == nil {
		var settings stepSettings
		if err := json.Unmarshal(written, &settings); err != nil {
			return verdict, fmt.Errorf("%s: %w", settingsFile, err)
		}
		step.Role, step.Input, step.Judge = cmp.Or(settings.Role, step.Role), settings.Input, settings.Judge
	}
	s.Catalog.Extra, request.Purpose, request.Pipeline.Steps = p, render.Print, []manifest.Step{step}
	outcome, failure := runtime.Render(ctx, request)
	if ctx.Err() != nil {
		return verdict, context.Cause(ctx)
	}
	verdict.Log = strings.TrimPrefix(strings.Join(outcome.Logs, "\n"), step.Label(0)+": ")
	var message string
	if failure != nil {
		message = strings.TrimPrefix(problem.Format(failure), step.Label(0)+": ")
	}
	got, err := expected(outcome.Objects(), outcome.Findings, message)
	if err != nil {
		return verdict, err
	}
	for _, name := range []string{objectsFile, messagesFile} {
		if err := verdict.compare(filepath.Join(dir, name), got, update); err != nil {
			return verdict, err
		}
	}
	return verdict, nil
}

func readCase(dir string) (input []object.Object, config []byte, err error) {
	data, err := os.ReadFile(filepath.Join(dir, inputFile))
	if err == nil {
		input, err = object.ReadWritten(inputFile, data)
	}
	for i := range input {
		input[i] = input[i].TakeSource()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}

	if data, err = os.ReadFile(filepath.Join(dir, configFile)); errors.Is(err, fs.ErrNotExist) {
		return input, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	config, isObject, err := object.ReadConfig(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", configFile, err)
	}
	if !isObject {
		config, err = render.WrapConfig(json.RawMessage(config))
	}
	return input, config, err
}

// compare checks one golden file against the results. If the results lack that file, it must not exist.
func (v *Verdict) compare(file string, results map[string]string, update bool) error {
	got, gotten := results[filepath.Base(file)]
	data, err := os.ReadFile(file)
	exists := err == nil
	if exists {
		data, err = text.Decode(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	want := strings.ReplaceAll(string(data), "\r\n", "\n")
	switch {
	case exists == gotten && strings.TrimRight(want, "\n") == strings.TrimRight(got, "\n"):
	case !update:
		v.Diff += cmp.Or(linediff.Unified(file, "got", want, got), file+" must exist if the step succeeds, and must not if it fails\n")
	case gotten:
		v.Updated = true
		return os.WriteFile(file, []byte(got), 0o644)
	default:
		v.Updated = true
		return os.Remove(file)
	}
	return nil
}
