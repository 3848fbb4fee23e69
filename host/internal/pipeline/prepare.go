package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/address"
	"github.com/bulkhead/bulkhead/host/internal/builtin"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/inputs"
	"github.com/bulkhead/bulkhead/host/internal/manifest"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/secret"
	"github.com/bulkhead/bulkhead/host/internal/sops"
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
	fetch  inputs.Grant

	// trusted marks a built-in renderer that no other kind of plugin has called.
	// Unasked, it may read the project, and call built-ins and the project's modules.
	trusted bool
}

func isRenderer(p *plugin.Plugin) bool { return p.BuiltIn && len(p.Descriptor.Grants.Read) > 0 }

func (j *Job) limitsOf(p *plugin.Plugin) sandbox.Limits {
	return j.Limits.Or(p.Limits).Or(sandbox.DefaultLimits).AtMost(j.Ceiling)
}

// prepare looks everything up before anything runs, so that a mistake in the
// last step does not wait for the first.
func (j *Job) prepare() (steps []*step, failures error) {
	j.Masker, j.Keys = cmp.Or(j.Masker, new(secret.Masker)), cmp.Or(j.Keys, new(sops.Keyring))
	for i, declared := range j.Pipeline.Steps {
		s := &step{label: declared.Label(i), role: abi.RoleGenerate}
		if err := j.prepareStep(s, declared); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.label, err))
		}
		steps = append(steps, s)
	}
	return steps, failures
}

func (j *Job) prepareStep(s *step, declared manifest.Step) (err error) {
	if declared, err = declared.Fill(j.Pipeline); err != nil {
		return err
	}
	if s.Step, err = j.Policy.Confine(declared, j.Dir); err != nil || s.Use == "" {
		return err
	}
	p, err := j.find(s.Use)
	if err != nil {
		return err
	}
	return j.preparePluginStep(s, p)
}

// view returns the project as a grant and the policy show it. No view has the user's
// keys in it, and if the job decrypts, none has a file that is encrypted.
func (j *Job) view(grant files.Grant, seen *observed) (*files.View, error) {
	grant.Bound = j.Policy.Readable()
	view, err := j.Project.View(j.Dir, grant)
	if err != nil {
		return nil, err
	}
	seen.views = append(seen.views, view)
	view.Filter = func(name string, contents []byte) (_ []byte, err error) {
		if j.Tenant != "" && sops.HasEncryptedValues(contents) { // the host parses it, whoever reads it
			if err := j.checkValues(contents); err != nil {
				return nil, err
			}
		}
		if err = j.Keys.Guard(contents); err == nil && j.Decrypt {
			contents, err = j.Keys.Decrypt(name, contents, j.Masker.LearnValues)
		}
		if j.alter != nil {
			contents = j.alter(name, contents)
		}
		seen.file(name, contents)
		return contents, err
	}
	return view, nil
}

func (j *Job) preparePluginStep(s *step, p *plugin.Plugin) (err error) {
	s.plugin, s.limits, s.trusted = p, j.limitsOf(p), isRenderer(p)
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

	// Variables are the manifest's own, so a built-in that asks for them needs no grant.
	if p.BuiltIn && slices.Contains(p.Descriptor.Grants.Facts, abi.FactVars) {
		s.Facts = append(slices.Clone(s.Facts), abi.FactVars)
	}
	if slices.Contains(s.Facts, abi.FactVars) && j.Pipeline.Unset != nil {
		return manifest.UnsetError(j.Pipeline.Unset...)
	}
	s.grant.Project, s.fetch.Bare = s.trusted && s.Read == nil, s.trusted && s.Bare
	if s.fetch.Prefixes, err = address.ParsePrefixes(s.Fetch); err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	for _, name := range s.Read {
		path, err := files.Join(j.Dir, name)
		if err != nil {
			return fmt.Errorf("read: %w", err)
		}
		s.grant.Paths = append(s.grant.Paths, path)
	}
	if _, err := j.view(s.grant, new(observed)); err != nil {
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
	data, err := j.readNamed(s.ConfigPath)
	if err == nil {
		err = j.checkValues(data)
	}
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

func (j *Job) readNamed(name string) ([]byte, error) {
	full, err := files.Join(j.Dir, name)
	if err != nil {
		return nil, err
	}
	var seen observed
	defer j.keep(&seen)
	view, err := j.view(files.Grant{Project: true}, &seen)
	if err != nil {
		return nil, err
	}
	return view.ReadFile(full, files.MaxFile)
}

// StopAfterFetching leaves out the last steps, if none of them could fetch.
func (j *Job) StopAfterFetching() {
	for i, s := range slices.Backward(j.Pipeline.Steps) {
		if s.Fetch != nil || s.Bare {
			return
		}
		// A renderer with no grant is run too, so that it can say which one it needs.
		if slices.Contains(builtin.Names, s.Use) {
			if p, err := j.find(s.Use); err == nil && isRenderer(p) && cmp.Or(s.Role, p.Descriptor.Role) == abi.RoleGenerate {
				return
			}
		}
		j.Pipeline.Steps = j.Pipeline.Steps[:i]
	}
}
