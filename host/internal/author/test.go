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

	"github.com/bulkhead/bulkhead/internal/linediff"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/pipeline"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/text"
)

// The files of a test case, which is a folder under testdata.
const (
	inputFile    = "input.yaml"
	configFile   = "config.yaml"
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
	var engine pipeline.Share
	defer engine.Release()
	var verdicts []Verdict
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		job := &pipeline.Job{Find: plugin.Catalog{}.With(p), Engine: &engine, NoCache: true, Notify: notify}
		verdict, err := runCase(ctx, filepath.Join(cases, entry.Name()), p, job, update)
		if err != nil {
			return verdicts, fmt.Errorf("case %s: %w", entry.Name(), err)
		}
		verdicts = append(verdicts, verdict)
	}
	if len(verdicts) == 0 {
		return nil, fmt.Errorf("there are no test cases\nhint: make a folder under %s, with %s and %s, and run with --update", cases, inputFile, configFile)
	}
	return verdicts, nil
}

func runCase(ctx context.Context, dir string, p *plugin.Plugin, job *pipeline.Job, update bool) (verdict Verdict, err error) {
	verdict.Case = filepath.Base(dir)
	if job.Project, err = files.Open(dir, nil); err != nil {
		return verdict, err
	}
	defer job.Project.Close()
	// The case's folder is the project, and the plugin may read all of it.
	step := manifest.Step{Use: p.Module.Name, Role: cmp.Or(p.Descriptor.Role, abi.RoleTransform), Read: []string{"."}}
	if job.Input, step.FunctionConfig, err = readCase(dir); err != nil {
		return verdict, err
	}
	// What the plugin asks to fetch comes from the case's own pins, and never from the network.
	step.Fetch, step.Call = p.Descriptor.Grants.Fetch, p.Descriptor.Grants.Call
	job.Inputs = &inputs.Resolver{Lock: plugin.Beside(job.Project, abi.SourceDir).Lock, Arguments: []string{dir}}
	job.Dir, job.Pipeline.Steps = abi.SourceDir, []manifest.Step{step}

	outcome, failure := job.Run(ctx)
	if ctx.Err() != nil {
		return verdict, context.Cause(ctx)
	}
	verdict.Log = strings.TrimPrefix(strings.Join(outcome.Logs, "\n"), step.Label(0)+": ")
	got := map[string]string{}
	if failure != nil {
		got[messagesFile] = "error: " + strings.TrimPrefix(failure.Error(), step.Label(0)+": ") + "\n"
	} else {
		printed, err := resource.PrintYAML(outcome.Objects())
		if err != nil {
			return verdict, err
		}
		got[objectsFile] = string(printed)
		for _, finding := range outcome.Findings {
			got[messagesFile] += finding.Describe() + "\n"
		}
	}
	for _, name := range []string{objectsFile, messagesFile} {
		if err := verdict.compare(filepath.Join(dir, name), got, update); err != nil {
			return verdict, err
		}
	}
	return verdict, nil
}

func readCase(dir string) (input []resource.Object, config []byte, err error) {
	data, err := os.ReadFile(filepath.Join(dir, inputFile))
	if err == nil {
		input, err = resource.Read(inputFile, data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}

	if data, err = os.ReadFile(filepath.Join(dir, configFile)); errors.Is(err, fs.ErrNotExist) {
		return input, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	config, isObject, err := resource.ReadConfig(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", configFile, err)
	}
	if !isObject {
		config, err = pipeline.WrapConfig(json.RawMessage(config))
	}
	return input, config, err
}

// compare holds one golden file to what was got. A file that was not got must not exist.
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
		v.Diff += cmp.Or(linediff.Unified(file, "got", want, got), file+" must exist exactly when the step succeeds\n")
	case gotten:
		v.Updated = true
		return os.WriteFile(file, []byte(got), 0o644)
	default:
		v.Updated = true
		return os.Remove(file)
	}
	return nil
}
