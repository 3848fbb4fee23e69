package manifest

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

// MaxSize is the size of the largest manifest.
const MaxSize = size.MiB

const formatVersion = 1

// Facts lists the facts that a step can be granted.
var Facts = []string{abi.FactClusterName, abi.FactNamespaces, abi.FactNode, abi.FactVars}

// File is a manifest as it is written.
type File struct {
	Version   int                    `toml:"version"`
	Plugins   map[string]PluginEntry `toml:"plugins"`
	Vars      map[string]Var         `toml:"vars"`
	Steps     map[string][]Step      `toml:"steps"`
	Pipelines map[string]Pipeline    `toml:"pipelines"`
}

// PluginEntry is a [Plugin] as it is written.
type PluginEntry struct {
	Source  string `toml:"source"`
	Key     Keys   `toml:"key"`
	Memory  string `toml:"memory"`
	Timeout string `toml:"timeout"`
	Output  string `toml:"output"`
}

// Keys is one file's name, or an array of them.
type Keys []string

// UnmarshalTOML is given a value whose type has been checked.
func (k *Keys) UnmarshalTOML(value any) error {
	names, several := value.([]any)
	if !several {
		names = []any{value}
	}
	for _, name := range names {
		*k = append(*k, fmt.Sprint(name))
	}
	if len(*k) == 0 || slices.Contains(*k, "") {
		return errors.New("key names no file")
	}
	return nil
}

// DecodeTOML decodes a file as people save it, within the limit on nesting.
func DecodeTOML(data []byte, into any) (toml.MetaData, error) {
	data, err := text.Decode(data)
	if err == nil {
		err = checkDepth(data)
	}
	if err != nil {
		return toml.MetaData{}, err
	}
	meta, err := toml.Decode(string(data), into)
	if err != nil {
		return meta, errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	}
	return meta, nil
}

// DecodeStrictly decodes a file of this format's version, which has no keys but
// those of a struct.
func DecodeStrictly[T any](data []byte) (decoded T, err error) {
	var tables map[string]any
	if _, err := DecodeTOML(data, &tables); err != nil {
		return decoded, err
	}
	// A newer file may have unknown keys, so report its version first.
	version, _ := tables["version"].(int64)
	if version > formatVersion {
		return decoded, problem.New("version %d is newer than this Bulkhead knows", version).Hint("upgrade Bulkhead")
	}
	if err := checkValue(tables, reflect.TypeFor[T]()); err != nil {
		return decoded, err
	}
	if version != formatVersion {
		return decoded, problem.New("the format's version is not stated").Hint("make the first line: version = %d", formatVersion)
	}
	_, err = DecodeTOML(data, &decoded)
	return decoded, err
}

// Parse reads and checks a manifest.
func Parse(data []byte) (*Manifest, error) {
	f, err := DecodeStrictly[File](data)
	if err != nil {
		return nil, err
	}
	return f.Check()
}

// Check returns the manifest, unless its parts do not fit together.
func (f File) Check() (_ *Manifest, err error) {
	m := &Manifest{Plugins: map[string]Plugin{}, Vars: f.Vars, Pipelines: map[string]Pipeline{}}
	for _, name := range slices.Sorted(maps.Keys(f.Plugins)) {
		if m.Plugins[name], err = f.Plugins[name].check(name); err != nil {
			return nil, fmt.Errorf("plugin %s: %w", name, err)
		}
	}
	if err := m.checkVars(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(f.Steps)) {
		if err := m.checkSteps(f.Steps[name]); err != nil {
			return nil, fmt.Errorf("steps.%s: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Pipelines)) {
		pipeline := f.Pipelines[name]
		if pipeline.Name = name; len(pipeline.Steps) == 0 {
			return nil, problem.New("pipeline %s has no steps", name).Hint("add one under [[pipelines.%s.steps]]", name)
		}
		if err = errors.Join(m.checkSteps(pipeline.Steps), m.CheckGiven(pipeline.Vars)); err == nil {
			pipeline.Steps, err = f.include(nil, pipeline.Steps, nil)
		}
		if err != nil {
			return nil, fmt.Errorf("pipeline %s: %w", name, err)
		}
		m.Pipelines[name] = pipeline
	}
	_, err = m.Ordered() // which checks their needs
	return m, err
}

func (m *Manifest) checkSteps(steps []Step) error {
	for i, step := range steps {
		if err := m.checkStep(step); err != nil {
			return fmt.Errorf("%s: %w", step.Label(i), err)
		}
	}
	return nil
}

func (e PluginEntry) check(name string) (Plugin, error) {
	switch {
	case e.Source == "" && !slices.Contains(builtin.Names, name):
		return Plugin{}, problem.New("it has no source, and is not built in").Hint("set source to the path of its .wasm file, an https:// URL or an oci:// reference")
	case e.Source == "" && e.Key != nil:
		return Plugin{}, errors.New("a built-in plugin has no signature, so it takes no key")
	case regexp.MustCompile(`^\w+://[^/]*@`).MatchString(e.Source):
		return Plugin{}, problem.New("the source holds credentials, which would be shown and written to the lock file").Hint("publish the plugin in an OCI registry, which uses Docker's credentials")
	}
	limits, err := ParseLimits(e.Memory, e.Timeout, e.Output)
	return Plugin{Source: e.Source, Keys: e.Key, Limits: limits}, err
}

// ParseLimits reads limits as users write them. An empty one is not set.
func ParseLimits(memory, timeout, output string) (limits sandbox.Limits, err error) {
	if memory != "" {
		if limits.Memory, err = size.Parse(memory); err != nil {
			return limits, fmt.Errorf("memory: %w", err)
		}
		if limits.Memory > sandbox.MaxMemory {
			return limits, fmt.Errorf("memory: a module can use at most %s", sandbox.MaxMemory)
		}
	}
	if output != "" {
		if limits.Output, err = size.Parse(output); err != nil {
			return limits, fmt.Errorf("output: %w", err)
		}
	}
	if timeout != "" {
		if limits.Timeout, err = time.ParseDuration(timeout); err != nil || limits.Timeout <= 0 {
			return limits, fmt.Errorf("timeout: %q is not a duration; write a number and a unit, such as \"30s\"", timeout)
		}
	}
	return limits, nil
}

func (m *Manifest) checkStep(s Step) error {
	configs := count(s.Config != nil, s.ConfigMap != nil, s.ConfigPath != "")
	selects := s.Selectors != nil || s.Exclude != nil
	grants := s.Read != nil || s.Fetch != nil || s.Call != nil || s.Facts != nil || s.Lookup != nil || s.Write != nil || s.Random
	switch {
	case s.Include != "" && !reflect.DeepEqual(s, Step{Include: s.Include}):
		return problem.New("a step that includes others takes no other key").Hint("to vary shared steps, use ${vars.NAME} in them")
	case s.Include != "":
		return nil
	case count(s.Use != "", s.Files != nil, s.Package != "") != 1:
		return errors.New("a step needs exactly one of use, files and package")
	case CheckChoices(s.Role, s.Input, s.Judge) != nil:
		return CheckChoices(s.Role, s.Input, s.Judge)
	case s.Package != "" && !reflect.DeepEqual(s, Step{Name: s.Name, Package: s.Package, Functions: s.Functions}):
		return errors.New("a package step takes only name, package and functions; its Kptfile says the rest")
	case s.Package == "" && s.Functions != nil:
		return errors.New("functions is for a package step")
	case s.Files != nil && (configs > 0 || selects || grants || s.Input != "" || s.Judge != "" || s.Role != "" && s.Role != abi.RoleGenerate):
		return errors.New("a files step runs no plugin, so it takes only name and files")
	case configs > 1:
		return errors.New("only one of config, configMap and configPath may be set")
	case s.Use == "":
		return nil
	}
	if err := m.checkName(s.Use); err != nil {
		return err
	}
	return m.checkGrants(s)
}

func (m *Manifest) checkName(plugin string) error {
	known := slices.Concat(builtin.Names, slices.Sorted(maps.Keys(m.Plugins)))
	if slices.Contains(known, plugin) || builtin.Has(plugin) {
		return nil
	}
	return problem.New("there is no plugin %q", plugin).Hint("%sdeclare it under [plugins.NAME], with a source", problem.DidYouMean(plugin, known))
}

func (m *Manifest) checkGrants(s Step) error {
	prefixes, err := address.ParsePrefixes(s.Fetch)
	if err != nil {
		return fmt.Errorf("fetch: %w", err)
	}
	if slices.ContainsFunc(prefixes, address.Address.IsFile) {
		return problem.New("fetch: a file:// URL is outside the project root").CommandHint("only --allow-fetch can grant one")
	}
	for _, plugin := range s.Call {
		if err := m.checkName(plugin); err != nil && !strings.HasSuffix(plugin, ".wasm") {
			return fmt.Errorf("call: %w", err)
		}
	}
	for _, place := range s.Write {
		if !path.IsAbs(place) {
			return fmt.Errorf("write: %q is not an absolute path on the node", place)
		}
	}
	for _, fact := range s.Facts {
		if !slices.Contains(Facts, fact) {
			return problem.New("facts: there is no fact %q", fact).Hint("the facts are %s", strings.Join(Facts, ", "))
		}
	}
	return CheckLookups(s.Lookup)
}

// CheckChoices refuses a role, a format or a way to judge that does not exist. Each may be empty.
func CheckChoices(role abi.Role, input abi.Format, judge abi.Judge) error {
	switch {
	case role != "" && !slices.Contains(role.Choices(), string(role)):
		return problem.New("there is no role %q", role).Hint("the roles are generate, transform, expand and validate")
	case input != "" && !slices.Contains(input.Choices(), string(input)):
		return fmt.Errorf("input is json or yaml, not %q", input)
	case judge != "" && !slices.Contains(judge.Choices(), string(judge)):
		return fmt.Errorf("judge is results or exit-status, not %q", judge)
	}
	return nil
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}
