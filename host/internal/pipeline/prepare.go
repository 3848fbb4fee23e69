package pipeline

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/builtin"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

// step is a manifest's step, with all that it names looked up.
type step struct {
	manifest.Step
	label  string
	role   abi.Role
	plugin *plugin // nil for a files step
	config []byte  // the functionConfig, or nil
	grant  files.Grant
}

type plugin struct {
	module     sandbox.Module
	descriptor abi.Descriptor
	limits     sandbox.Limits
	builtIn    bool
}

// prepare looks everything up before anything runs, so that a mistake in the
// last step does not wait for the first.
func (j *Job) prepare() ([]*step, error) {
	view, err := j.hostView()
	if err != nil {
		return nil, err
	}
	plugins := map[string]*plugin{}
	var steps []*step
	for i, declared := range j.Pipeline.Steps {
		s := &step{Step: declared, label: declared.Label(i), role: abi.RoleGenerate}
		if s.Use != "" {
			if plugins[s.Use] == nil {
				plugins[s.Use], err = j.findPlugin(view, s.Use)
			}
			if err == nil {
				err = j.preparePluginStep(view, s, plugins[s.Use])
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.label, err)
			}
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// hostView is the view through which the host reads what the manifest names.
func (j *Job) hostView() (*files.View, error) {
	return j.Project.View(j.Dir, files.Grant{Project: true})
}

func (j *Job) readNamed(view *files.View, name string, limit size.Bytes) ([]byte, error) {
	path, err := files.Join(j.Dir, name)
	if err != nil {
		return nil, err
	}
	return view.ReadFile(path, limit)
}

func (j *Job) findPlugin(view *files.View, name string) (*plugin, error) {
	entry := j.Plugins[name]
	p := &plugin{limits: j.Limits.Or(entry.Limits).Or(sandbox.DefaultLimits), builtIn: entry.Source == ""}
	if p.builtIn {
		info, err := builtin.Describe(name)
		p.descriptor = info.Descriptor
		p.module = sandbox.Module{Name: name, Digest: info.Digest, Bytes: func() ([]byte, error) { return builtin.Module(name) }}
		return p, err
	}

	module, err := j.readNamed(view, entry.Source, files.MaxModule)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(module)
	p.module = sandbox.Module{Name: name, Digest: hex.EncodeToString(digest[:]), Bytes: func() ([]byte, error) { return module, nil }}
	if p.descriptor, err = readDescriptor(module); err != nil {
		return nil, fmt.Errorf("%s: %w", entry.Source, err)
	}
	return p, nil
}

func readDescriptor(module []byte) (descriptor abi.Descriptor, err error) {
	file, err := wasmfile.Parse(module)
	if err != nil {
		return descriptor, err
	}
	section := file.Custom(abi.DescriptorSection)
	if section == nil {
		return descriptor, nil
	}
	err = json.Unmarshal(section, &descriptor)
	switch {
	case descriptor.ABI > abi.Version:
		return descriptor, fmt.Errorf("the plugin needs version %d of the ABI, and this Bulkhead has version %d\nhint: upgrade Bulkhead", descriptor.ABI, abi.Version)
	case err != nil:
		return descriptor, fmt.Errorf("its %s section is malformed: %w", abi.DescriptorSection, err)
	}
	return descriptor, nil
}

func (j *Job) preparePluginStep(view *files.View, s *step, p *plugin) (err error) {
	s.plugin = p
	switch s.role = cmp.Or(s.Role, p.descriptor.Role); s.role {
	case abi.RoleTransform, abi.RoleValidate:
	case abi.RoleGenerate:
		if s.Selectors != nil || s.Exclude != nil {
			return errors.New("a generator is given no items, so selectors and exclude have nothing to choose from\nhint: set role = \"transform\", or remove them")
		}
	default:
		return errors.New("the plugin does not say what its role is\nhint: set role to \"generate\", \"transform\" or \"validate\" in the step")
	}

	// Built-in renderers are the plugins whose request for files is granted unasked.
	s.grant.Project = s.Read == nil && p.builtIn && len(p.descriptor.Grants.Read) > 0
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
	s.config, err = j.functionConfig(view, s)
	return err
}

func (j *Job) functionConfig(view *files.View, s *step) ([]byte, error) {
	metadata := map[string]string{"name": "function-input"}
	switch {
	case s.Config != nil:
		return json.Marshal(abi.Object{"apiVersion": abi.ConfigAPIVersion, "kind": abi.ConfigKind, "metadata": metadata, "spec": s.Config})
	case s.ConfigMap != nil:
		return json.Marshal(abi.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": s.ConfigMap})
	case s.ConfigPath == "":
		return nil, nil
	}
	data, err := j.readNamed(view, s.ConfigPath, files.MaxFile)
	if err != nil {
		return nil, fmt.Errorf("configPath: %w", err)
	}
	config, err := resource.ReadConfig(data)
	if err != nil {
		return nil, fmt.Errorf("configPath: %s: %w", s.ConfigPath, err)
	}
	return config, nil
}
