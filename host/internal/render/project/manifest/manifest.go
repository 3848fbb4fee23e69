// Package manifest reads plugins.toml, and refuses all that it does not understand.
package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// Manifest is a checked plugins.toml.
type Manifest struct {
	Plugins   map[string]Plugin
	Vars      map[string]Var
	Pipelines map[string]Pipeline // whose shared steps are in place
}

// Implicit returns the manifest of a target that has none. Its only pipeline has no name.
func Implicit(only Pipeline) *Manifest { return &Manifest{Pipelines: map[string]Pipeline{"": only}} }

// Plugin is an entry under [plugins].
type Plugin struct {
	Source string   // empty for a built-in, whose entry only sets limits
	Keys   []string // the files of public keys, of which one must have signed the module
	Limits sandbox.Limits
}

// IsRemote reports whether the plugin is downloaded, and so must be pinned.
func (p Plugin) IsRemote() bool { return strings.Contains(p.Source, "://") }

// Pipeline is an entry under [pipelines].
type Pipeline struct {
	Name      string `toml:"-"`
	ApplySet  string `toml:"applyset"`
	Namespace string `toml:"namespace"`
	Context   string `toml:"context"`
	Cluster   string `toml:"cluster"`
	Decrypt   bool   `toml:"decrypt"`
	Steps     []Step `toml:"steps"`

	Needs []string `toml:"needs"`

	// Vars are the values that the pipeline sets. After [Manifest.Pipeline], Vars has every known value,
	// and Unset names the variables without a value.
	Vars  map[string]string `toml:"vars"`
	Unset []string          `toml:"-"`
}

// Step is one step of a pipeline. It has one of Use, Files and Package.
type Step struct {
	Name       string            `toml:"name"`
	Use        string            `toml:"use"`
	Files      []string          `toml:"files"`
	Package    string            `toml:"package"`
	Functions  *bool             `toml:"functions"` // false takes a package's files as they are
	Include    string            `toml:"include"`
	Role       abi.Role          `toml:"role"`
	Input      abi.Format        `toml:"input"`
	Judge      abi.Judge         `toml:"judge"`
	Config     map[string]any    `toml:"config"`
	ConfigMap  map[string]string `toml:"configMap"`
	ConfigPath string            `toml:"configPath"`
	Selectors  []Selector        `toml:"selectors"`
	Exclude    []Selector        `toml:"exclude"`
	Read       []string          `toml:"read"` // nil if not stated
	Fetch      []string          `toml:"fetch"`
	Call       []string          `toml:"call"`
	Facts      []string          `toml:"facts"`
	Lookup     []string          `toml:"lookup"`
	Write      []string          `toml:"write"`
	Random     bool              `toml:"random"`

	// FunctionConfig is the JSON of a config that no manifest holds.
	FunctionConfig []byte `toml:"-"`

	// Implicit marks a step that is in no plugins.toml, so it has no fetch list. If it is a
	// built-in renderer, it may fetch what the lock file pins.
	Implicit bool `toml:"-"`
	// Offset is the number of steps before a list that is run by itself.
	Offset int `toml:"-"`
}

// Label names the step at an index in messages: "step 1 (jsonnet)".
func (s Step) Label(index int) string {
	what := s.Use
	if s.Name != "" {
		what = s.Name
	} else if s.Files != nil {
		what = "files"
	} else if s.Package != "" {
		what = "package"
	}
	index += s.Offset
	if what == "" {
		return fmt.Sprint(object.StepPrefix, index+1)
	}
	return fmt.Sprintf("%s%d (%s)", object.StepPrefix, index+1, text.OneLine(what))
}

// Selector matches the objects that agree with all of its fields.
type Selector struct {
	APIVersion  string            `toml:"apiVersion" yaml:"apiVersion"`
	Kind        string            `toml:"kind"`
	Name        string            `toml:"name"`
	Namespace   string            `toml:"namespace"`
	Labels      map[string]string `toml:"labels"`
	Annotations map[string]string `toml:"annotations"`
}

// Pipeline returns the named pipeline, or the only one if the name is empty, with
// the variables that are given. [Step.Fill] fills those into its steps.
func (m *Manifest) Pipeline(name string, given map[string]string) (Pipeline, error) {
	names := slices.Sorted(maps.Keys(m.Pipelines))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if pipeline, ok := m.Pipelines[name]; ok {
		return m.withVars(pipeline, given)
	}
	if len(names) == 0 {
		return Pipeline{}, problem.New("there is no pipeline").Hint("add a step under [[pipelines.NAME.steps]]")
	}
	cause := "there are several pipelines"
	if name != "" {
		cause = fmt.Sprintf("there is no pipeline %q", name)
	}
	return Pipeline{}, problem.New("%s", cause).
		Hint("%schoose one with %s: %s", problem.DidYouMean(name, names), problem.Pipeline, strings.Join(names, ", ")).CommandHint("--all takes all, or those that a pattern matches")
}

// Label returns what lines about a pipeline start with. A name that could pose as the start of a
// line of a plan is quoted.
func Label(pipeline string) string {
	if pipeline == "" {
		return ""
	} else if strings.ContainsFunc(pipeline, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-/", r)
	}) {
		pipeline = strconv.Quote(pipeline)
	}
	return text.OneLine(pipeline) + ": "
}
