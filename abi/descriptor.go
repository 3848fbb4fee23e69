package abi

import "encoding/json"

// DescriptorSection is the custom section of a module that holds its [Descriptor].
const DescriptorSection = "bulkhead.plugin"

// Descriptor is what a plugin says about itself. It is optional, and the host
// reads it without running the module.
type Descriptor struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`

	// ABI is the version of the ABI that the plugin needs.
	ABI int `json:"abi"`

	// Role is the role of a step that states none.
	Role Role `json:"role,omitempty"`

	// Input and Judge hold for a step that states none.
	Input Format `json:"input,omitempty"`
	Judge Judge  `json:"judge,omitempty"`

	// Follows are the kinds of delivery object that a built-in reads, each as KIND.GROUP.
	Follows []string `json:"follows,omitempty"`

	// ConfigSchema is a JSON Schema for a step's config.
	ConfigSchema json.RawMessage `json:"configSchema,omitempty"`

	// Grants are what the plugin asks for. Asking grants nothing.
	Grants Grants `json:"grants,omitzero"`
}

// Grants are the powers that a step can be given.
type Grants struct {
	Read   []string `json:"read,omitempty"`
	Fetch  []string `json:"fetch,omitempty"`
	Call   []string `json:"call,omitempty"`
	Facts  []string `json:"facts,omitempty"`
	Lookup []string `json:"lookup,omitempty"`
	Random bool     `json:"random,omitempty"`
}

// Role says what becomes of a step's output.
type Role string

const (
	// RoleGenerate is given no items, and its output is appended to the list.
	RoleGenerate Role = "generate"
	// RoleTransform replaces the items that it is given.
	RoleTransform Role = "transform"
	// RoleExpand is given the items, and its output is appended to the list.
	RoleExpand Role = "expand"
	// RoleValidate changes nothing: only its results count.
	RoleValidate Role = "validate"
)

// Choices returns all roles.
func (Role) Choices() []string { return []string{"generate", "transform", "expand", "validate"} }

// Format says how a plugin's input is written.
type Format string

const (
	// FormatJSON is the default.
	FormatJSON Format = "json"
	// FormatYAML is what kpt gives a function: YAML with its comments and order, and the annotations that say where each item is.
	FormatYAML Format = "yaml"
)

// Choices returns all formats.
func (Format) Choices() []string { return []string{"json", "yaml"} }

// Judge says what decides whether a plugin has failed.
type Judge string

const (
	// JudgeResults is the default: an exit status other than 0 fails, and so does a result that is an error or has no severity.
	JudgeResults Judge = "results"
	// JudgeExit is kpt's way: only the exit status counts.
	JudgeExit Judge = "exit-status"
)

// Choices returns all ways to judge.
func (Judge) Choices() []string { return []string{"results", "exit-status"} }
