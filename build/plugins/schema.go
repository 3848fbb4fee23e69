package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
)

// splitSchema rewrites kyaml's bundle of the Kubernetes schema as lines of
// tab-separated fields, which the patch in kyaml/openapi can take one at a time:
//
//	definition  NAME        JSON
//	type        APIVERSION  KIND  NAME
//	scope       APIVERSION  KIND  SCOPE
func splitSchema(compressed []byte, to string) error {
	unpacked, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return err
	}
	var bundle struct {
		Definitions map[string]json.RawMessage
		Resources   []struct{ APIVersion, Kind, Scope string }
	}
	if err := json.NewDecoder(unpacked).Decode(&bundle); err != nil {
		return err
	}

	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(bundle.Definitions)) {
		var definition struct {
			Types []struct{ Group, Version, Kind string } `json:"x-kubernetes-group-version-kind"`
		}
		if err := json.Unmarshal(bundle.Definitions[name], &definition); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		// A description stays, but short: a schema that has nothing else is not empty.
		lines = fmt.Appendf(lines, "definition\t%s\t%s\n", name, description.ReplaceAll(bundle.Definitions[name], []byte(`"description":"-"`)))
		for _, t := range definition.Types {
			lines = fmt.Appendf(lines, "type\t%s\t%s\t%s\n", path.Join(t.Group, t.Version), t.Kind, name)
		}
	}
	for _, r := range bundle.Resources {
		if r.Scope != "" {
			lines = fmt.Appendf(lines, "scope\t%s\t%s\t%s\n", r.APIVersion, r.Kind, r.Scope)
		}
	}
	return os.WriteFile(to, lines, 0o644)
}

var description = regexp.MustCompile(`"description":"(?:[^"\\]|\\.)+"`)
