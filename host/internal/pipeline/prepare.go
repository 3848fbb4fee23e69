package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
)

// step is a manifest's step, with all that it names looked up.
type step struct {
	manifest.Step
	label  string
	role   abi.Role
	plugin *plugin.Plugin // nil for a files step
	limits sandbox.Limits
	config []byte // the functionConfig, or nil
	grant  files.Grant
}

// prepare looks everything up before anything runs, so that a mistake in the
// last step does not wait for the first.
func (j *Job) prepare() ([]*step, error) {
	var err error
	plugins := map[string]*plugin.Plugin{}
	var steps []*step
	for i, declared := range j.Pipeline.Steps {
		s := &step{Step: declared, label: declared.Label(i), role: abi.RoleGenerate}
		if s.Use != "" {
			if plugins[s.Use] == nil {
				plugins[s.Use], err = j.Find(s.Use)
			}
			if err == nil {
				err = j.preparePluginStep(s, plugins[s.Use])
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.label, err)
			}
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func (j *Job) preparePluginStep(s *step, p *plugin.Plugin) (err error) {
	s.plugin, s.limits = p, j.Limits.Or(p.Limits).Or(sandbox.DefaultLimits)
	switch s.role = cmp.Or(s.Role, p.Descriptor.Role); s.role {
	case abi.RoleTransform, abi.RoleValidate:
	case abi.RoleGenerate:
		if s.Selectors != nil || s.Exclude != nil {
			return errors.New("a generator is given no items, so selectors and exclude have nothing to choose from\nhint: set role = \"transform\", or remove them")
		}
	default:
		if s.role != "" {
			return fmt.Errorf("there is no role %q\nhint: the roles are generate, transform and validate", s.role)
		}
		return errors.New("the plugin does not say what its role is\nhint: set role to \"generate\", \"transform\" or \"validate\" in the step")
	}

	// Built-in renderers are the plugins whose request for files is granted unasked.
	s.grant.Project = s.Read == nil && p.BuiltIn && len(p.Descriptor.Grants.Read) > 0
	for _, name := range s.Read {
		path, err := files.Join(j.Dir, name)
		if err != nil {
			return fmt.Errorf("read: %w", err)
		}
		s.grant.Paths = append(s.grant.Paths, path)
	}
	if _, err := j.Project.View(j.Dir, s.grant); err != nil {
		return fmt.Errorf("read: %w", err)
	}
	if s.config, err = j.functionConfig(s); err != nil {
		return err
	}
	return p.CheckConfig(s.config)
}

var configMetadata = map[string]string{"name": "function-input"}

// WrapConfig returns the functionConfig whose spec is a step's config.
func WrapConfig(spec any) ([]byte, error) {
	return json.Marshal(abi.Object{"apiVersion": abi.ConfigAPIVersion, "kind": abi.ConfigKind, "metadata": configMetadata, "spec": spec})
}

// Generates reports whether any step is a generator.
func (j *Job) Generates() bool {
	steps, _ := j.prepare() // Run reports the error
	return slices.ContainsFunc(steps, func(s *step) bool { return s.role == abi.RoleGenerate })
}

func (j *Job) functionConfig(s *step) ([]byte, error) {
	switch {
	case s.Config != nil:
		return WrapConfig(s.Config)
	case s.ConfigMap != nil:
		return json.Marshal(abi.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": configMetadata, "data": s.ConfigMap})
	case s.ConfigPath == "":
		return s.FunctionConfig, nil
	}
	data, err := j.Project.ReadNamed(j.Dir, s.ConfigPath, files.MaxFile)
	if err != nil {
		return nil, fmt.Errorf("configPath: %w", err)
	}
	config, isObject, err := resource.ReadConfig(data)
	if err == nil && !isObject {
		err = errors.New("the file must hold an object, with an apiVersion and a kind")
	}
	if err != nil {
		return nil, fmt.Errorf("configPath: %s: %w", s.ConfigPath, err)
	}
	return config, nil
}
