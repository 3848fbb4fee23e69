// Package configs has the types that the built-in plugins parse their configs with. `bulkhead schema` is
// made from them too. It is compiled into the plugins, so it imports only the standard library.
package configs

import (
	"encoding/json"
	"reflect"
)

// Types has each config's type, by the plugin's name.
var Types = map[string]reflect.Type{
	"cel": reflect.TypeFor[CEL](), "fleet": reflect.TypeFor[struct{}](), "helm": reflect.TypeFor[Helm](), "jsonnet": reflect.TypeFor[Jsonnet](),
	"kustomize": reflect.TypeFor[Kustomize](), "schema": reflect.TypeFor[Schema](), "substitute": reflect.TypeFor[Substitute](),

	"apply-replacements": reflect.TypeFor[ApplyReplacements](), "ensure-name-substring": reflect.TypeFor[EnsureNameSubstring](),
	"search-replace": reflect.TypeFor[SearchReplace](), "set-annotations": reflect.TypeFor[SetAnnotations](), "set-image": reflect.TypeFor[SetImage](),
	"set-labels": reflect.TypeFor[SetLabels](), "set-namespace": reflect.TypeFor[SetNamespace](), "starlark": reflect.TypeFor[Starlark](),
}

// Jsonnet is the config of that plugin.
type Jsonnet struct {
	Path         string    `json:"path"`
	JsonnetPaths []string  `json:"jsonnetPaths"`
	JsonnetURLs  []string  `json:"jsonnetURLs"`
	Variables    Variables `json:"variables"`
	Inject       string    `json:"inject"`
	Tanka        *bool     `json:"tanka"`
	Environment  string    `json:"environment"`
	MaxStack     int       `json:"maxStack"`
	// JsonnetPathVariable has the folders of JSONNET_PATH, which Tanka does not read.
	JsonnetPathVariable []string `json:"jsonnetPathVariable"`
	// ListEnvironments asks for the inline environments themselves, without their objects.
	ListEnvironments bool `json:"listEnvironments"`
	// DestinationOnly asks for no objects, but only for the cluster that they are for.
	DestinationOnly bool `json:"destinationOnly"`
}

// Variables are a jsonnet program's.
type Variables struct {
	ExtStr  map[string]string          `json:"extStr"`
	ExtCode map[string]string          `json:"extCode"`
	ExtVars map[string]json.RawMessage `json:"extVars"`
	TLAStr  map[string]string          `json:"tlaStr"`
	TLACode map[string]string          `json:"tlaCode"`
	TLAVars map[string]json.RawMessage `json:"tlaVars"`
}

// Kustomize is the config of that plugin.
type Kustomize struct {
	Path           string          `json:"path"`
	Kustomization  json.RawMessage `json:"kustomization,omitempty"`
	LoadRestrictor string          `json:"loadRestrictor"`

	// These are for other plugins. Files are laid over the project's, by their absolute paths.
	Files  map[string]File `json:"files,omitempty"`
	NoHelm bool            `json:"noHelm,omitempty"`
	// KubeVersion and APIVersions replace those of each chart.
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	// Probe adds a last item, whose spec is a [KustomizeProbe].
	Probe bool `json:"probe,omitempty"`
}

// KustomizeProbe says what a build depended on.
type KustomizeProbe struct {
	Read   []string `json:"read,omitempty"`   // the files, by their absolute paths
	Lacked []string `json:"lacked,omitempty"` // the APIs that its charts asked for in vain
}

// File stands for another, or has its own contents.
type File struct {
	Path string `json:"path,omitempty"`
	Data []byte `json:"data,omitempty"`
}

// Helm is the config of that plugin. docs/helm.md describes it.
type Helm struct {
	Chart   string `json:"chart,omitempty"`
	Repo    string `json:"repo,omitempty"`
	Version string `json:"version,omitempty"`

	ReleaseName  string `json:"releaseName,omitempty"`
	NameTemplate string `json:"nameTemplate,omitempty"`
	Namespace    string `json:"namespace,omitempty"`

	ValuesText  string          `json:"valuesText,omitempty"`
	ValuesFiles []string        `json:"valuesFiles,omitempty"`
	Values      json.RawMessage `json:"values,omitempty"`
	// These are Helm's flags of the same names.
	SetJSON    []string `json:"setJSON,omitempty"`
	Set        []string `json:"set,omitempty"`
	SetString  []string `json:"setString,omitempty"`
	SetFile    []string `json:"setFile,omitempty"`
	SetLiteral []string `json:"setLiteral,omitempty"`

	KubeVersion          string   `json:"kubeVersion,omitempty"`
	APIVersions          []string `json:"apiVersions,omitempty"`
	IncludeCRDs          *bool    `json:"includeCRDs,omitempty"`
	Hooks                Hooks    `json:"hooks,omitempty"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation,omitempty"`
	Notes                bool     `json:"notes,omitempty"`

	// These are for other plugins.
	Archive    []byte            `json:"archive,omitempty"`
	Files      map[string][]byte `json:"files,omitempty"`
	Unpacked   bool              `json:"unpacked,omitempty"`
	Omit       []string          `json:"omit,omitempty"` // files of the chart's folder
	Defaults   json.RawMessage   `json:"defaults,omitempty"`
	AsText     bool              `json:"asText,omitempty"`
	Probe      bool              `json:"probe,omitempty"` // also answer what a cluster could change
	Upgrade    bool              `json:"upgrade,omitempty"`
	NameFormat string            `json:"nameFormat,omitempty"`
}

// Hooks says which of a chart's hooks are kept.
type Hooks string

// The choices.
const (
	InstallHooks Hooks = "install"
	AllHooks     Hooks = "all"
	NoTests      Hooks = "no-tests"
	NoHooks      Hooks = "none"
)

// Choices returns them all.
func (Hooks) Choices() []string { return []string{"install", "all", "no-tests", "none"} }

// CEL is the config of the plugin cel.
type CEL struct {
	Namespace string `json:"namespace"`
	Strict    *bool  `json:"strict"`
}

// Schema is the config of that plugin.
type Schema struct {
	Strict *bool `json:"strict"`
}

// Substitute is the config of that plugin.
type Substitute struct {
	Vars   map[string]string `json:"vars"`
	From   []Reference       `json:"from"`
	Strict bool              `json:"strict"` // true unless it is set
}

// Reference names an item whose data are variables.
type Reference struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Optional bool   `json:"optional"`
}
