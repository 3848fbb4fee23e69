// Package policy reads the trusted file that caps what a manifest may use.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/lockfile"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// file is a policy as it is written.
type file struct {
	Version int     `toml:"version"`
	Allow   allowed `toml:"allow"`
	Limits  struct {
		Memory  string `toml:"memory"`
		Timeout string `toml:"timeout"`
		Output  string `toml:"output"`
	} `toml:"limits"`
	Plugins map[string]manifest.PluginEntry `toml:"plugins"`
	Require []manifest.Step                 `toml:"require"`
}

type allowed struct {
	Plugins []string `toml:"plugins"`
	Read    []string `toml:"read"`
	Fetch   []string `toml:"fetch"`
	Call    []string `toml:"call"`
	Facts   []string `toml:"facts"`
	Lookup  []string `toml:"lookup"`
	Write   []string `toml:"write"`
	Random  bool     `toml:"random"`
	Decrypt bool     `toml:"decrypt"`
}

// Policy is a checked policy. A nil Policy allows everything.
type Policy struct {
	allow    allowed
	sources  []address.Address // of plugins
	fetch    []address.Address
	readable []string
	limits   sandbox.Limits

	// Required are the validators, which run on the policy's own files and plugins.
	Required manifest.Pipeline
	Plugins  map[string]manifest.Plugin
}

// Parse reads and checks a policy.
func Parse(data []byte) (*Policy, error) {
	f, err := manifest.DecodeStrictly[file](data)
	if err != nil {
		return nil, err
	}
	p := &Policy{allow: f.Allow}
	if p.limits, err = manifest.ParseLimits(f.Limits.Memory, f.Limits.Timeout, f.Limits.Output); err != nil {
		return nil, fmt.Errorf("limits: %w", err)
	}
	p.limits = p.limits.Or(sandbox.DefaultLimits)
	if err := p.parseAllowed(); err != nil {
		return nil, fmt.Errorf("allow: %w", err)
	}

	own := manifest.File{Plugins: f.Plugins}
	for i, step := range f.Require {
		if step.Use == "" || cmp.Or(step.Role, abi.RoleValidate) != abi.RoleValidate {
			return nil, fmt.Errorf("require: %s: only a validator can be required", step.Label(i))
		}
		f.Require[i].Role, own.Pipelines = abi.RoleValidate, map[string]manifest.Pipeline{"require": {Steps: f.Require}}
	}
	for name, entry := range f.Plugins {
		if strings.Contains(entry.Source, "://") {
			return nil, problem.New("plugin %s: a policy downloads nothing", name).Hint("keep the module beside the policy")
		}
	}
	m, err := own.Check()
	if err != nil {
		return nil, problem.Reword(strings.TrimPrefix(err.Error(), "pipeline "), err)
	}
	p.Required, p.Plugins = m.Pipelines["require"], m.Plugins
	return p, nil
}

func (p *Policy) parseAllowed() (err error) {
	if p.allow.Plugins == nil {
		p.allow.Plugins = builtin.Names
	}
	for _, entry := range p.allow.Plugins {
		prefix, err := address.Parse(entry)
		switch {
		case slices.Contains(builtin.Names, entry), store.Digest(entry).Valid(), path.Ext(entry) == ".wasm" && !strings.Contains(entry, "://"):
		case err != nil:
			return fmt.Errorf("plugins: %q is not a built-in, a digest, the path of a .wasm file, or the start of a URL", entry)
		default:
			p.sources = append(p.sources, prefix)
		}
	}
	if p.allow.Read == nil {
		p.allow.Read = []string{"."}
	}
	p.readable = []string{}
	for _, name := range p.allow.Read {
		joined, err := files.Join(abi.SourceDir, name)
		if err != nil {
			return fmt.Errorf("read: %q is not a path from the project root", name)
		}
		p.readable = append(p.readable, joined)
	}
	if p.fetch, err = address.ParsePrefixes(p.allow.Fetch); err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	return manifest.CheckLookups(p.allow.Lookup)
}

func refusal(what, key string) error {
	return problem.Denied.New("the policy does not allow %s", what).Hint("do without it, or ask the policy's owner to change %s", key)
}

// Readable returns the paths beyond which no step reads, or nil for no bound.
func (p *Policy) Readable() []string {
	if p == nil {
		return nil
	}
	return p.readable
}

// Ceiling returns the highest limits that a plugin runs with.
func (p *Policy) Ceiling() sandbox.Limits {
	if p == nil {
		return sandbox.Limits{}
	}
	return p.limits
}

// CheckPlugin refuses a plugin that is not listed, or whose manifest raises a limit too far.
func (p *Policy) CheckPlugin(found *plugin.Plugin) error {
	if p == nil {
		return nil
	}
	var err error
	if !found.BuiltIn {
		err = p.CheckSource(found.Source, store.Digest("sha256:"+found.Module.Digest))
	} else if slices.Contains(builtin.Names, found.Module.Name) && !slices.Contains(p.allow.Plugins, found.Module.Name) {
		err = refusal("the plugin "+found.Module.Name, "allow.plugins")
	}
	if err == nil && found.Limits.AtMost(p.limits) != found.Limits {
		err = refusal(fmt.Sprintf("limits above %s of memory, %s and %s of output", p.limits.Memory, p.limits.Timeout, p.limits.Output), "limits")
	}
	return err
}

// CheckSource refuses a module that is listed neither by its digest nor by its
// source, which is a URL or a path from the project root.
func (p *Policy) CheckSource(source string, digest store.Digest) error {
	if p == nil || digest.Valid() && slices.Contains(p.allow.Plugins, string(digest)) || address.IsUnder(source, p.sources) ||
		slices.ContainsFunc(p.allow.Plugins, func(pattern string) bool {
			matches, _ := path.Match(pattern, source) // a malformed pattern allows nothing
			return matches && path.Ext(pattern) == ".wasm"
		}) {
		return nil
	}
	return refusal(strings.TrimSuffix("the plugin "+source+", "+string(digest), ", "), "allow.plugins")
}

// CheckDownload refuses to ask any place that the policy does not name.
func (p *Policy) CheckDownload(source string) error {
	if p == nil || address.IsUnder(source, p.sources) || address.IsUnder(source, p.fetch) {
		return nil
	}
	return refusal("downloading "+address.Show(source), "allow.plugins")
}

// CheckPin refuses an input that comes from, or through, a place outside allow.fetch.
func (p *Policy) CheckPin(pin lockfile.Input) error {
	for _, place := range append([]string{pin.URL, pin.Archive}, pin.Via...) {
		if p != nil && place != "" && !address.IsUnder(place, p.fetch) {
			return refusal("fetching "+address.Show(place), "allow.fetch")
		}
	}
	return nil
}

// CheckDecrypt refuses to decrypt, unless that is allowed.
func (p *Policy) CheckDecrypt() error {
	if p == nil || p.allow.Decrypt {
		return nil
	}
	return refusal("decrypting", "allow.decrypt")
}

// Confine returns a step as it may run, and an error for each grant that the policy does not allow. The
// step's paths are relative to dir.
func (p *Policy) Confine(s manifest.Step, dir string) (_ manifest.Step, failures error) {
	if p == nil {
		return s, nil
	}
	check := func(key string, granted []string, allows func(string) bool) {
		for _, value := range granted {
			if !allows(value) {
				failures = errors.Join(failures, refusal(fmt.Sprintf("%s = [%q]", key, value), "allow."+key))
			}
		}
	}
	check("lookup", s.Lookup, func(grant string) bool { return manifest.CoversLookup(p.allow.Lookup, grant) })
	if s.Implicit && s.Files == nil {
		s.Implicit, s.Fetch = false, p.allow.Fetch // its pins are no longer its grant
		return s, failures
	}
	under := func(dirs []string, name string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return files.Within(path.Clean(dir), path.Clean(name)) })
	}
	check("read", s.Read, func(name string) bool { return under(p.readable, path.Join(dir, name)) })
	check("fetch", s.Fetch, func(prefix string) bool { return address.IsUnder(prefix, p.fetch) })
	check("call", s.Call, func(name string) bool { return slices.Contains(p.allow.Call, name) })
	check("facts", s.Facts, func(name string) bool { return slices.Contains(p.allow.Facts, name) })
	check("write", s.Write, func(name string) bool { return under(p.allow.Write, name) })
	if s.Random && !p.allow.Random {
		failures = errors.Join(failures, refusal("random = true", "allow.random"))
	}
	return s, failures
}

// FileType is what a policy file is decoded into.
func FileType() reflect.Type { return reflect.TypeFor[file]() }
