package author

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
)

// stepSettings override the plugin's descriptor for one test case.
type stepSettings struct {
	Role  abi.Role   `json:"role,omitempty"`
	Input abi.Format `json:"input,omitempty"`
	Judge abi.Judge  `json:"judge,omitempty"`
}

// WriteTrace writes each step as a test case, in its own folder under dir.
func WriteTrace(dir string, steps []render.TracedStep) error {
	for _, step := range steps {
		contents, err := caseOf(step)
		if err != nil {
			return err
		}
		folder := filepath.Join(dir, filepath.FromSlash(step.Name))
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		for _, name := range []string{inputFile, configFile, settingsFile, objectsFile, messagesFile, logFile} {
			if err := os.Remove(filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			} else if text, has := contents[name]; has {
				if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func caseOf(step render.TracedStep) (map[string]string, error) {
	contents, err := expected(step.Result, step.Findings, step.Failure)
	input, inputErr := object.PrintWritten(step.Given)
	if err = errors.Join(err, inputErr); err != nil {
		return nil, err
	}
	settings, _ := json.Marshal(stepSettings{step.Role, step.Input, step.Judge}) // it is plain data
	contents[inputFile], contents[settingsFile], contents[logFile] = string(input), string(settings)+"\n", step.Log
	if step.Config != nil {
		config, err := object.AppendYAML(nil, step.Config)
		contents[configFile] = string(config)
		return contents, err
	}
	return contents, nil
}

// expected returns the golden files of a step's outcome.
func expected(objects []object.Object, findings []render.Finding, failure string) (map[string]string, error) {
	if failure != "" {
		return map[string]string{messagesFile: "error: " + failure + "\n"}, nil
	}
	printed, err := object.PrintYAML(objects)
	contents := map[string]string{objectsFile: string(printed)}
	for _, finding := range findings {
		contents[messagesFile] += finding.Describe() + "\n"
	}
	return contents, err
}
