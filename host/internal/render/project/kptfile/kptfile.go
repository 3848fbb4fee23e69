// Package kptfile reads kpt's Kptfile.
package kptfile

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Name is both the file's name and its kind.
const Name = "Kptfile"

// File is a Kptfile. The fields that do not decide what is rendered are not looked into.
type File struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Annotations map[string]string    `yaml:"annotations"`
		Rest        map[string]yaml.Node `yaml:",inline"`
	} `yaml:"metadata"`
	Pipeline struct {
		Mutators   []Function `yaml:"mutators"`
		Validators []Function `yaml:"validators"`
	} `yaml:"pipeline"`

	Upstream     yaml.Node `yaml:"upstream"`
	UpstreamLock yaml.Node `yaml:"upstreamLock"`
	Info         yaml.Node `yaml:"info"`
	Inventory    yaml.Node `yaml:"inventory"`
	Status       yaml.Node `yaml:"status"`
}

// Function is one entry of a pipeline.
type Function struct {
	Name       string              `yaml:"name"`
	Image      string              `yaml:"image"`
	Tag        string              `yaml:"tag"`
	Exec       string              `yaml:"exec"`
	ConfigPath string              `yaml:"configPath"`
	ConfigMap  map[string]string   `yaml:"configMap"`
	Selectors  []manifest.Selector `yaml:"selectors"`
	Exclude    []manifest.Selector `yaml:"exclude"`
}

// Functions returns the mutators, and then the validators.
func (f *File) Functions() []Function {
	return slices.Concat(f.Pipeline.Mutators, f.Pipeline.Validators)
}

// ParentsFirst reports whether the package asks for each pipeline to run before those of its subpackages.
func (f *File) ParentsFirst() bool { return f.Metadata.Annotations["kpt.dev/bfs-rendering"] == "true" }

// HasPipeline reports whether a Kptfile has functions. It reports true for a Kptfile that does not parse.
func HasPipeline(data []byte) bool {
	f, err := Parse(data)
	return err != nil || len(f.Functions()) > 0
}

// Parse refuses what kpt refuses, such as a field that it does not know.
func Parse(data []byte) (*File, error) {
	data, err := text.Decode(data)
	if err == nil {
		_, _, err = object.ReadConfig(data) // for its limits and its hints
	}
	if err != nil {
		return nil, err
	}
	f, decoder := new(File), yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err = decoder.Decode(f)
	if f.APIVersion != "kpt.dev/v1" || f.Kind != Name {
		return nil, problem.New("it must have the apiVersion kpt.dev/v1, and the kind Kptfile").Hint("kpt's function `fix` converts an older one")
	} else if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New(regexp.MustCompile(`field (\S+) not found in type .*`).ReplaceAllString(mismatch.Errors[0], "unknown field $1"))
	} else if err != nil {
		return nil, err
	}
	for i, function := range f.Functions() {
		if err := function.check(); err != nil {
			return nil, fmt.Errorf("function %d: %w", i+1, err)
		}
	}
	return f, nil
}

func (f Function) check() error {
	switch config := path.Clean(f.ConfigPath); {
	case (f.Image == "") == (f.Exec == ""):
		return errors.New("it needs exactly one of image and exec")
	case f.ConfigPath != "" && len(f.ConfigMap) > 0:
		return errors.New("it has both configMap and configPath; keep one")
	case path.IsAbs(config) || config == ".." || strings.HasPrefix(config, "../"):
		return fmt.Errorf("its configPath, %s, must be within the package", text.OneLine(f.ConfigPath))
	}
	return nil
}
