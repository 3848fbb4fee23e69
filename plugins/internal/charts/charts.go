// Package charts is the helm plugin's config, and the way in which the other
// renderers call it.
package charts

import (
	"encoding/json"
	"errors"

	"github.com/bulkhead/bulkhead/abi/guest"
)

// Config is the helm plugin's config. docs/helm.md describes it.
type Config struct {
	Chart   string `json:"chart,omitempty"`
	Repo    string `json:"repo,omitempty"`
	Version string `json:"version,omitempty"`

	ReleaseName  string `json:"releaseName,omitempty"`
	NameTemplate string `json:"nameTemplate,omitempty"`
	Namespace    string `json:"namespace,omitempty"`

	ValuesText  string          `json:"valuesText,omitempty"`
	ValuesFiles []string        `json:"valuesFiles,omitempty"`
	Values      json.RawMessage `json:"values,omitempty"`

	KubeVersion          string   `json:"kubeVersion,omitempty"`
	APIVersions          []string `json:"apiVersions,omitempty"`
	IncludeCRDs          *bool    `json:"includeCRDs,omitempty"`
	Hooks                Hooks    `json:"hooks,omitempty"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation,omitempty"`
	Notes                bool     `json:"notes,omitempty"`

	// These are for other plugins.
	Archive    []byte `json:"archive,omitempty"`
	AsText     bool   `json:"asText,omitempty"`
	NameFormat string `json:"nameFormat,omitempty"`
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

// HooksFor returns the choice that `helm template`'s two flags make.
func HooksFor(noHooks, skipTests bool) Hooks {
	switch {
	case noHooks:
		return NoHooks
	case skipTests:
		return NoTests
	}
	return AllHooks
}

// Document is some of a chart's output, as it was rendered.
type Document struct {
	Template string `json:"template"` // as Helm names it: chart/templates/a.yaml
	Text     string `json:"text"`
}

// Reply is what the one item holds that answers AsText or NameFormat.
type Reply struct {
	Documents []Document `json:"documents,omitempty"`
	Names     []string   `json:"names,omitempty"`
}

// Ask calls the helm plugin.
func Ask(out *guest.Output, items json.RawMessage, c Config) (Reply, error) {
	var replies []struct{ Spec Reply }
	if err := out.CallWith("helm", items, c, &replies); err != nil {
		return Reply{}, err
	}
	if len(replies) != 1 {
		return Reply{}, errors.New("the plugin named helm did not answer as the built-in does")
	}
	return replies[0].Spec, nil
}
