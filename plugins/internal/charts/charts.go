// Package charts is the way in which the other renderers
// call the helm plugin.
package charts

import (
	"encoding/json"
	"errors"

	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
)

// HooksFor returns the choice that `helm template`'s two flags make.
func HooksFor(noHooks, skipTests bool) configs.Hooks {
	switch {
	case noHooks:
		return configs.NoHooks
	case skipTests:
		return configs.NoTests
	}
	return configs.AllHooks
}

// Document is some of a chart's output, as it was rendered.
type Document struct {
	Template string `json:"template"` // as Helm names it: chart/templates/a.yaml
	Text     string `json:"text"`
	CRD      bool   `json:"crd,omitempty"` // it is from crds/
}

// Reply is the helm plugin's answer to AsText or NameFormat, as the spec of a single item.
type Reply struct {
	Documents []Document `json:"documents,omitempty"`
	Names     []string   `json:"names,omitempty"`
	Sought    []string   `json:"sought,omitempty"` // what the chart looked up in vain
	// These answer Probe: the APIs that it asked for in vain, and whether it may tell an upgrade from an install.
	Lacked       []string `json:"lacked,omitempty"`
	TellsUpgrade bool     `json:"tellsUpgrade,omitempty"`
}

// Ask calls the helm plugin.
func Ask(out *guest.Output, items json.RawMessage, c configs.Helm) (Reply, error) {
	var replies []struct{ Spec Reply }
	if err := out.CallWith("helm", items, c, &replies); err != nil {
		return Reply{}, err
	}
	if len(replies) != 1 {
		return Reply{}, errors.New("the plugin named helm did not answer as the built-in does")
	}
	return replies[0].Spec, nil
}
