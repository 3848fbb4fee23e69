package render

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/sops"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
)

// step is a manifest's step, with all that it names looked up.
type step struct {
	manifest.Step
	label  string
	role   abi.Role
	plugin *plugin.Plugin // nil for a files or a package step
	limits sandbox.Limits
	config []byte // the functionConfig, or nil
	grant  files.Grant
	fetch  fetch.Grant
	twins  int // the number of earlier steps with the same plugin

	// trusted marks a built-in renderer that no other kind of plugin has called.
	// Unasked, it may read the project, and call built-ins and the project's modules.
	trusted bool

	// What its plugin was given, returned and logged, for a trace.
	given    []object.Object
	returned []object.Item
	log      string
}

func isRenderer(p *plugin.Plugin) bool { return p.BuiltIn && len(p.Descriptor.Grants.Read) > 0 }

// prepare looks everything up before anything runs, so that a mistake in the
// last step does not wait for the first.
func (r *run) prepare(ctx context.Context) (steps []*step, failures error) {
	switch {
	case r.Purpose == Pin && r.Follow == nil:
		r.Pipeline.Steps = r.stepsUntilLastFetch(ctx)
	case r.Purpose == Locate:
		r.Pipeline = r.locatingPipeline()
	}
	uses := map[string]int{}
	for i, declared := range r.Pipeline.Steps {
		s := &step{label: declared.Label(i), role: abi.RoleGenerate, twins: uses[declared.Use]}
		uses[declared.Use]++
		if err := r.prepareStep(ctx, s, declared); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.label, err))
		}
		if r.Purpose != Compare && r.Purpose != Pin || s.Fetch != nil && r.Purpose == Pin || s.role != abi.RoleValidate {
			steps = append(steps, s)
		}
	}
	return steps, failures
}

func (r *run) prepareStep(ctx context.Context, s *step, declared manifest.Step) (err error) {
	if declared, err = declared.Fill(r.Pipeline); err != nil {
		return err
	}
	if s.Step, err = r.Trust.policy.Confine(declared, r.Source.Target.Dir); err != nil || s.Use == "" {
		return err
	}
	p, err := r.find(ctx, s.Use)
	if err != nil {
		return err
	}
	return r.preparePluginStep(s, p)
}

// find looks each plugin up once.
func (r *run) find(ctx context.Context, name string) (*plugin.Plugin, error) {
	if found, ok := r.plugins.Load(name); ok {
		return found.(*plugin.Plugin), nil
	}
	if entry := r.Source.Catalog.Entries[name]; entry.IsRemote() && r.Trust.tenant != "" {
		if err := r.resolver.PullPlugin(ctx, name, entry.Source); err != nil {
			return nil, fmt.Errorf("plugin %s: %w", name, err)
		}
	}
	p, err := r.Source.Catalog.Find(name)
	if err == nil {
		err = r.Trust.policy.CheckPlugin(p)
	}
	if err == nil {
		r.plugins.Store(name, p)
	}
	return p, err
}

// view returns the project as a grant and the policy show it. No view has the user's
// keys in it, and if the run decrypts, no view has an encrypted file.
func (r *run) view(grant files.Grant, seen *observed) (*files.View, error) {
	grant.Bound = r.Trust.policy.Readable()
	view, err := r.Source.Files.View(r.Source.Target.Dir, grant)
	if err != nil {
		return nil, err
	}
	seen.views = append(seen.views, view)
	view.Filter = func(name string, contents []byte) (_ []byte, err error) {
		if r.Trust.tenant != "" && sops.HasEncryptedValues(contents) { // the host parses it, whoever reads it
			if err := r.checkValues(contents); err != nil {
				return nil, err
			}
		}
		if err = r.Trust.keys.Guard(contents); err == nil && r.decrypts {
			contents, err = r.Trust.keys.Decrypt(name, contents, r.secrets.LearnValues)
		}
		if r.alter != nil {
			contents = r.alter(name, contents)
		}
		seen.file(name, contents)
		return contents, err
	}
	return view, nil
}

func (r *run) preparePluginStep(s *step, p *plugin.Plugin) (err error) {
	s.plugin, s.limits, s.trusted = p, r.Trust.limitsOver(p.Limits), isRenderer(p)
	s.role, s.Input, s.Judge = cmp.Or(s.Role, p.Descriptor.Role), cmp.Or(s.Input, p.Descriptor.Input), cmp.Or(s.Judge, p.Descriptor.Judge)
	if err := manifest.CheckChoices(s.role, s.Input, s.Judge); err != nil {
		return err
	}
	switch s.role {
	case abi.RoleTransform, abi.RoleExpand, abi.RoleValidate:
	case abi.RoleGenerate:
		if s.Selectors != nil || s.Exclude != nil {
			return problem.New("a generator is given no items, so selectors and exclude have nothing to choose from").Hint("set role = \"transform\", or remove them")
		}
	default:
		return problem.New("the plugin does not say what its role is").Hint("set role to \"generate\", \"transform\", \"expand\" or \"validate\" in the step")
	}

	// Variables are the manifest's own, so a built-in that asks for them needs no grant.
	if p.BuiltIn && slices.Contains(p.Descriptor.Grants.Facts, abi.FactVars) {
		s.Facts = append(slices.Clone(s.Facts), abi.FactVars)
	}
	if slices.Contains(s.Facts, abi.FactVars) && r.Pipeline.Unset != nil {
		return manifest.UnsetError(r.Pipeline.Unset...)
	}
	s.grant.Project, s.fetch.Implicit = s.trusted && s.Read == nil, s.trusted && s.Implicit
	if s.fetch.Prefixes, err = address.ParsePrefixes(s.Fetch); err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	for _, name := range s.Read {
		path, err := files.Join(r.Source.Target.Dir, name)
		if err != nil {
			return fmt.Errorf("read: %w", err)
		}
		s.grant.Paths = append(s.grant.Paths, path)
	}
	if _, err := r.view(s.grant, new(observed)); err != nil {
		return fmt.Errorf("read: %w", err)
	}
	if s.config, err = r.functionConfig(s); err != nil {
		return err
	}
	return p.CheckConfig(s.config)
}

var configMetadata = map[string]string{"name": "function-input"}

// WrapConfig returns the functionConfig whose spec is a step's config.
func WrapConfig(spec any) ([]byte, error) {
	return json.Marshal(abi.Object{"apiVersion": abi.ConfigAPIVersion, "kind": abi.ConfigKind, "metadata": configMetadata, "spec": spec})
}

func (r *run) functionConfig(s *step) ([]byte, error) {
	switch {
	case s.Config != nil:
		return WrapConfig(s.Config)
	case s.ConfigMap != nil:
		return json.Marshal(abi.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": configMetadata, "data": s.ConfigMap})
	case s.ConfigPath == "":
		return s.FunctionConfig, nil
	}
	data, err := r.readNamed(s.ConfigPath)
	if err == nil {
		err = r.checkValues(data)
	}
	if err != nil {
		return nil, fmt.Errorf("configPath: %w", err)
	}
	config, isObject, err := object.ReadConfig(data)
	if err == nil && !isObject {
		err = errors.New("the file must hold an object, with an apiVersion and a kind")
	}
	if err != nil {
		return nil, fmt.Errorf("configPath: %s: %w", s.ConfigPath, err)
	}
	return config, nil
}

func (r *run) readNamed(name string) ([]byte, error) {
	full, err := files.Join(r.Source.Target.Dir, name)
	if err != nil {
		return nil, err
	}
	var seen observed
	defer r.keep(&seen)
	view, err := r.view(files.Grant{Project: true}, &seen)
	if err != nil {
		return nil, err
	}
	return view.ReadFile(full, files.MaxFile)
}
