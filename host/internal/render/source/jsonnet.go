package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/bulkhead/bulkhead/internal/renderflags"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// JsonnetOptions apply to a jsonnet file. Other kinds of target ignore them.
type JsonnetOptions struct {
	All bool // its inline environments will be its pipelines
}

// jsonnetFlags reads the flags that apply to a jsonnet file.
type jsonnetFlags renderflags.Values

func (o jsonnetFlags) variables() []renderflags.Variables {
	return []renderflags.Variables{o.ExtStr, o.ExtCode, o.TLAStr, o.TLACode}
}

func (o jsonnetFlags) hasVariables() bool {
	return slices.ContainsFunc(o.variables(), func(v renderflags.Variables) bool { return len(v.Values)+len(v.Files) > 0 })
}

func (o jsonnetFlags) given() bool {
	return len(o.Paths) > 0 || o.hasVariables() || o.Environment != "" || o.MaxStack != 0
}

// named returns all places that the options name.
func (o jsonnetFlags) named() []string {
	places := slices.Concat(o.Paths, o.PathVariable)
	for _, v := range o.variables() {
		places = slices.AppendSeq(places, maps.Values(v.Files))
	}
	return places
}

func (o jsonnetFlags) config(project *files.Project, dir, path string) (_ map[string]any, err error) {
	config := map[string]any{"path": path}
	if o.hasVariables() {
		variables := map[string]map[string]string{}
		for prefix, pair := range map[string][2]renderflags.Variables{"ext": {o.ExtStr, o.ExtCode}, "tla": {o.TLAStr, o.TLACode}} {
			texts, code := map[string]string{}, map[string]string{}
			variables[prefix+"Str"], variables[prefix+"Code"] = texts, code
			if err := errors.Join(fill(pair[0], project, texts, code, "importstr"), fill(pair[1], project, code, code, "import")); err != nil {
				return nil, err
			}
		}
		config["variables"] = variables
	}
	if o.Environment != "" {
		config["environment"] = o.Environment
	}
	if o.MaxStack != 0 {
		config["maxStack"] = o.MaxStack
	}
	if len(o.Paths) > 0 {
		if config["jsonnetPaths"], err = relativeTo(project, dir, o.Paths); err != nil {
			return nil, err
		}
	}
	if len(o.PathVariable) > 0 {
		if config["jsonnetPathVariable"], err = relativeTo(project, dir, o.PathVariable); err != nil {
			return nil, problem.New("JSONNET_PATH: %w", err).Hint("or run without that variable")
		}
	}
	return config, nil
}

// fill sets the values. A file in the project is imported, so that each side of a change has its own, and
// finds what it imports in turn. Other files are read here.
func fill(v renderflags.Variables, project *files.Project, values, code map[string]string, keyword string) error {
	maps.Copy(values, v.Values)
	for name, file := range v.Files {
		info, err := os.Stat(file)
		if located, outside := project.Locate(file); err == nil && outside == nil && info.Mode().IsRegular() {
			quoted, _ := json.Marshal(located) // a string always encodes
			code[name] = keyword + " " + string(quoted)
			continue
		}
		contents, err := size.ReadFile(file, files.MaxFile)
		if err != nil {
			return fmt.Errorf("the file of the variable %s, %s: %w", name, file, err)
		}
		values[name] = string(contents)
	}
	return nil
}

func relativeTo(project *files.Project, dir string, names []string) (paths []string, _ error) {
	for _, name := range names {
		located, err := project.Locate(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, files.Relative(dir, located))
	}
	return paths, nil
}
